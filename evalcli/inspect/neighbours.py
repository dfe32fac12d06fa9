"""The files that usually go with an input, found by their names in its folder."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from evalcli.errors import InputError
from evalcli.formats.listing import LITTER, split_member
from evalcli.formats.location import Location, ending, without_ending
from evalcli.urls import STANDARD_STREAM, tidy

LABELS = "label labels gt truth true gold target targets annotation annotations annotated instances masks y"
PREDICTIONS = (
    "logits logit scores probs probabilities emissions detections results dt dets pred preds prediction"
    " predictions predicted outputs submission"
)
WORDS = {
    "labels": LABELS,
    "predictions": PREDICTIONS,
    "classes": "classes names tags config classnames",
    "categories": "categories",
    "transitions": "transitions trans",
    "lengths": "lengths counts lens",
    "scores": "scores confidences",
    "class_ids": "classes cls",
    "image_sizes": "images jpegimages sizes",
}
NAME_FILES = (".txt", ".names", ".json", ".yaml", ".yml", ".csv")
MOST = 3


def words_of(path: str) -> list[str]:
    return re.findall(r"[a-z]+|[0-9]+", without_ending(os.path.basename(os.path.normpath(path))).lower())


def is_named_as(path: str, role: str) -> bool:
    words = ["names"] if ending(path) == ".names" else words_of(path)
    return not set(words).isdisjoint(WORDS.get(role, "").split())


def is_labels(path: str) -> bool:
    return is_named_as(path, "labels") and not is_named_as(path, "predictions")


def neighbours(path: str, role: str) -> list[str]:
    """The likeliest few: first those whose other words are the input's, as val_labels for val_logits."""
    path = tidy(split_member(path)[0].name)
    if path == STANDARD_STREAM:
        return []
    folder, names = Location.of(path).parent.name, list[str]()
    with suppress(InputError):
        names = [name for name, _ in Location.of(folder or os.curdir).entries() if not LITTER.fullmatch(name)]
    names = [name for name in names if (is_labels(name) if role == "labels" else is_named_as(name, role))]
    found = [os.path.join(folder, name) for name in names if name != os.path.basename(path)]
    if role == "classes":
        found = [other for other in found if ending(other) in NAME_FILES]
    own = _other_words(words_of(path))

    def distance(other: str) -> tuple[int, bool, str]:
        return len(own ^ _other_words(words_of(other))), ending(other) != ending(path), other

    return sorted(found, key=distance)[:MOST]


def _other_words(words: Sequence[str]) -> set[str]:
    return set(words).difference(*map(str.split, WORDS.values()))
