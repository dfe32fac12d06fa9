"""What LVIS's labels add: the classes that each image was searched for, and how common each class is."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from evalcli.errors import InputError, shorten
from evalcli.formats.boxes.table import BoxTable
from evalcli.inputs.boxes.classes import Catalogue, ClassReader
from evalcli.inputs.boxes.images import Image
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.reading import Resolver
from evalcli.ragged import Ragged
from evalcli.samples import Searched

KEYS = ("neg_category_ids", "not_exhaustive_category_ids")


def searched(truth: BoxSide, images: Sequence[Image], classes: ClassReader) -> Searched:
    return Searched(*(_classes(truth.file.name, images, key, classes) for key in KEYS))


def _classes(file: str, images: Sequence[Image], key: str, classes: ClassReader) -> Ragged:
    lists = [image.get(key) for image in images]
    for image, own in zip(images, lists, strict=True):
        if not isinstance(own, list) or not all(type(each) is int and abs(each) < 1 << 62 for each in own):
            found = "is missing" if own is None else f"is {shorten(repr(own))}"
            advice = "--protocol lvis needs LVIS's labels, which list such category ids for each image."
            raise InputError(f"{file}, image {image['id']!r}: {key} {found}. {advice}")
    ids = np.fromiter(chain.from_iterable(lists), np.int64)  # type: ignore[arg-type]
    rows = Ragged.from_lengths(ids, np.fromiter(map(len, lists), np.int64))  # type: ignore[arg-type]
    if classes.named:
        raise InputError(f"{file}: --protocol lvis needs category ids that are whole numbers.")
    if classes.ids is not None:  # a subset of LVIS may keep the lists of the whole
        rows = rows.where(np.isin(ids, classes.ids))
    return rows.with_values(classes.read(rows.values, str)[0])


def frequencies(resolver: Resolver, truth: BoxSide, catalogue: Catalogue) -> list[str]:
    """r, c or f for each declared class, or nothing."""
    given = truth.file.frequencies if isinstance(truth.file, BoxTable) else {}
    letters = [str(given.get(key, "")).lower()[:1] for key in catalogue.declared]
    if lacking := sum(letter not in ("r", "c", "f") for letter in letters):
        resolver.warnings.append(
            f"{lacking:,} categories have no frequency of r, c or f, and count in none of ap_rare, ap_common "
            "and ap_frequent."
        )
    return letters
