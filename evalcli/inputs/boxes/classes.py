"""The classes of boxes as int64 keys that the detections and the truth share.

A declared class's key is its id. A name that nothing declares gets a negative digest of itself, so that
states from different images agree on it without knowing each other's names.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from evalcli import limits
from evalcli.columns import Column, flat, to_host, value_at
from evalcli.errors import InputError, examples
from evalcli.formats.table import Plan
from evalcli.inputs.boxes.layout import Boxes
from evalcli.inputs.boxes.roles import CLASS
from evalcli.inputs.roles import is_usual
from evalcli.kernels.detection.ordering import code_keys
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Strings

NAMED = -(1 << 62)  # the keys of undeclared names lie below this
_ID = re.compile(r"(-?\d{1,18})(\.0*)?")
_SCIENTIFIC = re.compile(r"-?\d\.\d+e\+0\d")  # as numpy.savetxt writes every number


def _id_of(text: str) -> int | None:
    if _SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    return int(match[1]) if (match := _ID.fullmatch(text)) else None


def name_keys(names: Sequence[str]) -> list[int]:
    return [NAMED - 1 - bits for bits in (digest(Strings.of(names)) >> 3).tolist()]


def _plain(name: str) -> str:
    """Without outer spaces, and with accents stored in one way."""
    return unicodedata.normalize("NFC", name.strip())


@dataclass
class Catalogue:
    declared: dict[int, str] = field(default_factory=dict)
    others: dict[int, str] = field(default_factory=dict)  # the undeclared names of the input

    def keys_of(self, names: Sequence[str], where: str) -> list[int]:
        names, declared = list(map(_plain, names)), list(map(_plain, self.declared.values()))
        uses, known = Counter(declared), dict(zip(declared, self.declared, strict=True))
        if repeated := [name for name in names if uses[name] > 1]:
            raise InputError(
                f"{where}: several classes are named {examples(repeated)}. Use ids, or distinct names."
            )
        digests = name_keys(names)
        self.others |= {key: name for key, name in zip(digests, names, strict=True) if name not in known}
        return [known.get(name, key) for key, name in zip(digests, names, strict=True)]


@dataclass(frozen=True)
class ClassReader:
    """From one input's class column to keys."""

    ids: Array | None = None  # the valid ones, rising; None if any will do
    keys: Array | None = None  # of each id; None if they are the ids
    by_text: Mapping[str, int] = field(default_factory=dict)  # a name's key, or the id that the text spells
    named: bool = False
    listed_by: str = ""  # what declares the ids
    constant: int | None = None  # the key of every box, for an input without classes

    def read(self, values: Column, where: Callable[[int], str]) -> tuple[Array, Array | None]:
        """The keys, and flags for the boxes that have no class, if there are any."""
        missing = None
        if isinstance(values, Strings):
            codes, distinct = values.factorize()
            texts = [text.strip() for text in distinct.tolist()]
            found = np.array([self.by_text.get(text, 0) for text in texts], np.int64)[codes]
            missing = np.array([not text for text in texts])[codes] if "" in texts else None
            if self.named:
                return found, missing
        elif values.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                found = values.astype(np.int64)
            if (found != values).any():
                missing = np.isnan(values)
                if (broken := (found != values) & ~missing).any():
                    row = int(broken.argmax())
                    raise InputError(
                        f"{where(row)}: the class is {value_at(values, row)}; "
                        "expected a whole number or a name."
                    )
                found[missing] = 0
        else:
            found = values if values.dtype in (np.int32, np.int64) else values.astype(np.int64)
        if self.ids is None:
            return found, missing
        places = code_keys(to_host(found), self.ids)
        unknown = places < 0 if missing is None else (places < 0) & ~to_host(missing)
        if unknown.any():
            row = int(unknown.argmax())
            raise InputError(f"{where(row)}: {self._explain(int(found[row]), self.ids)}")
        return found if self.keys is None else self.keys[places], missing

    def _explain(self, value: int, ids: Array) -> str:
        low, high = ids[[0, -1]].tolist()
        if value in (low - 1, high + 1):
            first = low - 1 if value < low else low + 1
            advice = f"The ids look off by one: they may count from {first}, not from {low}."
        else:
            advice = "The ids may follow another numbering."
        if self.listed_by.startswith("--"):
            advice += f" {self.listed_by} numbers its names from 0; leave it out to match classes by id."
        else:
            advice += " To match classes by name, list the detections' names in id order with --classes."
        listing = f"the {len(ids):,} of {self.listed_by} ({low} to {high})"
        return f"the class id {value} is not among {listing}. {advice}"


def read_classes(
    detections: Boxes, truth: Boxes | None, names: Sequence[str] | None, label_names: Sequence[str] | None
) -> tuple[Catalogue, list[ClassReader]]:
    """The result's classes, and a reader for each input. `names` stand in where the truth declares none."""
    own = (dict(enumerate(names)), "--classes") if names else _declared(detections)
    inputs = [(detections, own)]
    if truth:
        theirs = (dict(enumerate(label_names)), "--label-classes") if label_names else _declared(truth)
        if not own[0]:
            _prefer_names(detections, list(theirs[0].values()))
        theirs = theirs if theirs[0] else own
        inputs = [(detections, own if own[0] else theirs), (truth, theirs)]
    catalogue = Catalogue(inputs[-1][1][0])
    readers = [_reader(boxes, *listing, catalogue, bool(own[0])) for boxes, listing in inputs]
    if truth:
        _check_kinds([boxes for boxes, _ in inputs], readers, catalogue)
    return catalogue, readers


def _prefer_names(detections: Boxes, declared: Sequence[str]) -> None:
    """A model's ids need not be the labels', so a column of the labels' names beside them says more."""
    side = detections.side
    if not declared or len(set(declared)) < len(declared) or detections.nested:
        return
    if "class" not in side.chosen or "class" in side.overrides or "class" in detections.others:
        return
    for column in side.free():
        if column.kind != "text" or column.shape or not is_usual(column.name, CLASS.usual[-1:]):
            continue
        texts = _texts(detections, column.name)
        if 2 * len(texts.intersection(declared)) > min(len(texts), len(declared)):
            side.bind("class", column.name)
            return


def _declared(boxes: Boxes) -> tuple[dict[int, str], str]:
    """The classes that a file itself declares."""
    categories = boxes.categories
    by_id = {key: name for key, name in categories.items() if isinstance(key, int) and abs(key) < -NAMED}
    classes = dict(sorted(by_id.items()) if len(by_id) == len(categories) else enumerate(categories.values()))
    column = boxes.table.fields.get(str(boxes.side.chosen.get("class")))
    return classes or dict(enumerate((column and column.class_names) or ())), boxes.file.name


def _reader(
    boxes: Boxes, listing: dict[int, str], listed_by: str, catalogue: Catalogue, has_list: bool
) -> ClassReader:
    if not boxes.has("class"):
        return ClassReader(constant=next(iter(catalogue.declared), 0))
    texts, where = sorted(_texts(boxes, str(boxes.side.chosen.get("class")))), boxes.file.name
    by_text = {text: number for text in texts if (number := _id_of(text)) is not None}
    # Digits are ids, unless they are the very names of the classes.
    are_names = set(texts) <= set(catalogue.declared.values()) and not (has_list and boxes.origin == "file")
    if texts and (are_names or len(by_text) < len(texts)):
        keys = catalogue.keys_of([boxes.categories.get(text, text) for text in texts], where)
        return ClassReader(by_text=dict(zip(texts, keys, strict=True)), named=True)
    if not listing:
        return ClassReader(by_text=by_text)
    renamed = (
        None if listing == catalogue.declared else np.array(catalogue.keys_of(list(listing.values()), where))
    )
    return ClassReader(np.array(list(listing)), renamed, by_text, listed_by=listed_by)


def _texts(boxes: Boxes, name: str) -> set[str]:
    """The distinct values of a class column that holds text."""
    found: set[str] = set()
    if name in boxes.table.fields and boxes.table.fields[name].kind == "text":
        for piece in boxes.table.pieces([name], Plan()):
            found.update(text.strip() for text in flat(piece.load()[name]).factorize()[1].tolist())
            limits.check(len(found), limits.CLASSES, "classes or more", boxes.file.name)
    return found - {""}


def _check_kinds(inputs: Sequence[Boxes], readers: Sequence[ClassReader], catalogue: Catalogue) -> None:
    """Refuse classes that could never meet."""
    if not all(boxes.table.count_rows() for boxes in inputs):
        return
    for first, second in ((0, 1), (1, 0)):
        boxes, other = inputs[first], inputs[second]
        if other.has("class") and not boxes.has("class") and len(catalogue.declared) != 1:
            raise InputError(
                f"{other.file.name} has classes but {boxes.file.name} has none. "
                f"Name its column with {boxes.side.flag} "
                f"class=NAME, or score without classes with {other.side.flag} class=none."
            )
        if readers[second].named and not readers[first].named and not catalogue.declared:
            flag = "--label-classes" if boxes.truth else "--classes"
            raise InputError(
                f"{other.file.name} has class names, such as {examples(readers[second].by_text, 3)}, but "
                f"{boxes.file.name} has ids. List its names in id order with {flag}."
            )
