"""The classes of boxes as int64 keys that the detections and the truth share: an id, or a name's digest."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from msgspec import Struct

from evalcli.columns import Column, to_host, value_at
from evalcli.errors import InputError, examples
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.boxes.roles import CLASS
from evalcli.inputs.classes import class_number, distinct_texts, load_class_names, plain_name
from evalcli.inputs.reading import Resolver
from evalcli.kernels.detection.ordering import code_keys
from evalcli.names import is_usual
from evalcli.options import flag
from evalcli.ragged import Array, Strings
from evalcli.result import Evidence
from evalcli.samples import NAMED, name_keys

Listed = tuple[dict[int, str], str]  # names by id, and the flag or the file that lists them


@dataclass
class Catalogue:
    declared: dict[int, str] = field(default_factory=dict)
    others: dict[int, str] = field(default_factory=dict)  # the undeclared names of the input

    def keys_of(self, names: Sequence[str], where: str) -> list[int]:
        names, declared = list(map(plain_name, names)), list(map(plain_name, self.declared.values()))
        uses, known = Counter(declared), dict(zip(declared, self.declared, strict=True))
        if repeated := [name for name in names if uses[name] > 1]:
            raise InputError(
                f"{where}: several classes are named {examples(repeated)}. Use ids, or distinct names."
            )
        digests = name_keys(names)
        self.others |= {key: name for key, name in zip(digests, names, strict=True) if name not in known}
        return [known.get(name, key) for key, name in zip(digests, names, strict=True)]


class ClassReader(Struct, frozen=True):
    """From one input's class column to keys."""

    ids: Array | None = None  # the valid ones, rising; None if any will do
    keys: Array | None = None  # of each id; None if they are the ids
    by_text: Mapping[str, int] = {}  # a name's key, or the id that the text spells
    named: bool = False
    listed_by: str = ""  # what declares the ids
    constant: int | None = None  # the key of every box, for an input without classes
    offset: int = 0  # taken off each id first
    of_truth: bool = False  # then the flags for the detections' ids are no advice
    of_ensemble: bool = False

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
                    fault = f"the class is {value_at(values, row)}; expected a whole number or a name."
                    raise InputError(f"{where(row)}: {fault}")
                found[missing] = 0
        else:
            found = values if values.dtype in (np.int32, np.int64) else values.astype(np.int64)
        found = found.astype(np.int64) - self.offset if self.offset else found
        if self.ids is None:
            return found, missing
        places = code_keys(to_host(found), self.ids)
        unknown = places < 0 if missing is None else (places < 0) & ~to_host(missing)
        if unknown.any():
            row = int(unknown.argmax())
            raise InputError(f"{where(row)}: {self._explain(int(found[row]), self.ids)}")
        return found if self.keys is None else self.keys[places], missing

    def _explain(self, value: int, ids: Array) -> str:
        low, high, value = (int(each) + self.offset for each in (ids[0], ids[-1], value))
        shift = {low - 1: -1, high + 1: 1}.get(value)
        advice = "The ids may follow another numbering."
        if shift:
            advice = f"The ids look off by one: they may count from {low + shift}, not from {low}."
            advice += f" If so, pass --class-offset {self.offset + shift}." * (not self.of_truth)
        if self.listed_by.startswith("--"):
            advice += f" {self.listed_by} numbers its names from 0; leave it out to match classes by id."
        elif not self.of_truth:
            advice += " To match classes by name, list the detections' names in id order with --classes."
        advice += " In an ensemble, --for-models keeps such a flag to some models." * self.of_ensemble
        listing = f"the {len(ids):,} of {self.listed_by} ({low} to {high})"
        return f"the class id {value} is not among {listing}. {advice}"


def read_classes(
    resolver: Resolver, models: Sequence[BoxSide], truth: BoxSide | None
) -> tuple[Catalogue, list[ClassReader]]:
    """The result's classes, and a reader for each input. --classes serves a truth that declares none."""
    owns = [_declared(boxes, "classes") for boxes in models]
    theirs = [_declared(truth, "label_classes")] if truth else []
    for boxes, own in zip(models, owns, strict=True):
        if truth and not own[0]:
            _prefer_names(boxes, list(theirs[0][0].values()))
    common = next((listed for listed in (*theirs, *owns) if listed[0]), owns[0])
    inputs = [(boxes, own if own[0] else common) for boxes, own in zip(models, owns, strict=True)]
    inputs += [(truth, common)] if truth else []
    catalogue = Catalogue(common[0])
    from_yolo = truth is not None and isinstance(truth.file, BoxTextTable) and truth.file.declared
    texts = [_texts(boxes, str(boxes.side.chosen.get("class"))) for boxes, _ in inputs]
    found, readers = set().union(*texts[: len(models)]), []
    for (boxes, listed), own, ours in zip(inputs, [*owns, owns[0]], texts, strict=False):
        has_list = bool(own[0]) or (from_yolo and boxes.relative)
        others = texts[-1] if truth and not boxes.truth else found
        readers.append(_reader(boxes, listed, catalogue, has_list, sorted(ours), others))
    for (boxes, (listing, listed_by)), reader in zip(inputs, readers, strict=True):
        value = "names" if reader.named else f"ids, as in {listed_by}" if listing else "ids"
        overrule = "--label-classes FILE" if boxes.truth else "--classes FILE"
        by: Evidence = "flag" if listed_by.startswith("--") else "file" if listing else "values"
        resolver.decide(boxes.name, "classes", value if boxes.has("class") else "one", by, overrule)
    sides = [boxes for boxes, _ in inputs]
    for first, second in combinations(range(len(sides)), 2):
        if not truth or sides[second].truth:
            _check_kinds([sides[first], sides[second]], [readers[first], readers[second]], catalogue)
    return catalogue, readers


def _prefer_names(detections: BoxSide, declared: Sequence[str]) -> None:
    """A model's ids need not be the labels', so a column of the labels' names beside them says more."""
    side = detections.side
    if not declared or len(set(declared)) < len(declared) or detections.nested:
        return
    if "class" not in side.chosen or side.is_fixed("class") or "class" in detections.others:
        return
    for column in side.scalars("text"):
        texts = _texts(detections, column.name) if is_usual(column.name, CLASS.usual[-1:]) else set()
        if 2 * len(texts.intersection(declared)) > min(len(texts), len(declared)):
            side.bind("class", column.name, "values")
            return


def _declared(boxes: BoxSide, key: str) -> Listed:
    """The classes that the setting `key` declares, or else the file itself, and which of them it is."""
    if names := load_class_names(getattr(boxes.settings, key)):
        return dict(enumerate(names)), flag(key)
    categories = boxes.categories
    by_id = {key: name for key, name in categories.items() if isinstance(key, int) and abs(key) < -NAMED}
    classes = dict(sorted(by_id.items()) if len(by_id) == len(categories) else enumerate(categories.values()))
    column = boxes.table.fields.get(str(boxes.side.chosen.get("class")))
    return classes or dict(enumerate((column and column.class_names) or ())), boxes.file.name


def _reader(
    boxes: BoxSide, listed: Listed, catalogue: Catalogue, has_list: bool, texts: list[str], others: set[str]
) -> ClassReader:
    """`texts` are the distinct texts in its class column, and `others` those in the other input's."""
    listing, listed_by = listed
    if not boxes.has("class"):
        return ClassReader(constant=next(iter(catalogue.declared), 0))
    where, names = boxes.file.name, others.union(catalogue.declared.values())
    shared = not names.isdisjoint(texts)  # then LABEL_1 is a name, and no id
    numbers = {text: class_number(text) for text in texts if not (shared and text[0].isalpha())}
    by_text = {text: number for text, number in numbers.items() if number is not None}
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
    ids, numbered = np.array(list(listing)), boxes.name[-1].isdigit()
    return ClassReader(ids, renamed, by_text, listed_by=listed_by, of_truth=boxes.truth, of_ensemble=numbered)


def _texts(boxes: BoxSide, name: str) -> set[str]:
    is_text = name in boxes.table.fields and boxes.table.fields[name].kind == "text"
    return distinct_texts(boxes.table, [name]) if is_text else set()


def _check_kinds(inputs: Sequence[BoxSide], readers: Sequence[ClassReader], catalogue: Catalogue) -> None:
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
        column = boxes.table.fields.get(str(boxes.side.chosen.get("class")))
        blank = column is not None and column.kind == "text" and not readers[first].by_text  # its rows say so
        if readers[second].named and not (readers[first].named or blank or catalogue.declared):
            remedy = "--label-classes" if boxes.truth else "--classes"
            raise InputError(
                f"{other.file.name} has class names, such as {examples(readers[second].by_text, 3)}, but "
                f"{boxes.file.name} has ids. List its names in id order with {remedy}.",
                f"{remedy} FILE",
            )
