"""Pairing mask files by name, whatever their folders and usual endings."""

import os
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

from evalcli.errors import InputError, examples
from evalcli.formats.paths import FAMILIES, ending, root_of, without_ending

_CITYSCAPES = re.compile(r"[a-z-]+_\d{6}_\d{6}")
_CITYSCAPES_LABELS = re.compile(r"_gt(?:Fine|Coarse)_(\w+)$")


class Named(NamedTuple):
    """The masks on one side."""

    source: str
    shown: Sequence[str]  # each one's file, or its id in a table
    stems: Sequence[str]

    @classmethod
    def of_files(cls, source: str, files: Sequence[str]) -> "Named":
        root = root_of(source)
        return cls(source, files, [_stem(os.path.relpath(path, root)) for path in files])

    @classmethod
    def of_ids(cls, source: str, ids: Sequence[str]) -> "Named":
        return cls(source, ids, [_stem(text) for text in ids])


def _stem(name: str) -> str:
    return (without_ending(name) if ending(name) in FAMILIES else name).replace("\\", "/")


def cityscapes_kind(path: str) -> str | None:
    """Such as labelIds, labelTrainIds or color, for a file of Cityscapes' truth."""
    match = _CITYSCAPES_LABELS.search(without_ending(path))
    return match[1] if match else None


def one_cityscapes_kind(files: Sequence[str], train_ids: bool) -> Sequence[str]:
    """Cityscapes keeps several files for each image side by side."""
    kinds = {cityscapes_kind(path) for path in files}
    wanted = ("labelTrainIds", "labelIds") if train_ids else ("labelIds", "labelTrainIds")
    kind = next((kind for kind in wanted if kind in kinds), None)
    return [path for path in files if cityscapes_kind(path) == kind] if kind else files


def _base(stems: Sequence[str]) -> list[str]:
    return [stem.rpartition("/")[2] for stem in stems]


def _cityscapes(stems: Sequence[str]) -> list[str]:
    return [match[0] if (match := _CITYSCAPES.search(stem)) else stem for stem in _base(stems)]


def _bare(stems: Sequence[str]) -> list[str]:
    """Without the words that all start or end with, as in pred_12 or 12_mask."""
    start, end = _shared_words(stems), _shared_words([stem[::-1] for stem in stems])
    return [stem[start : len(stem) - end] for stem in stems]


def _shared_words(stems: Sequence[str]) -> int:
    """The length of the whole words, without digits, that all begin with."""
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(min(stems), max(stems), strict=False))
    words = re.match(r"\D*[_.\-/]", "".join(letter for letter, _ in pairs))
    return words.end() if words else 0


def _numbers(stems: Sequence[str]) -> list[str]:
    """The number alone, where all are one number between the same letters, as in img007."""
    bare = _bare(_base(stems))
    if len({re.sub(r"\d+", "0", stem, count=1) for stem in bare}) == 1:
        bare = [match[1] if (match := re.fullmatch(r"\D*(\d+)\D*", stem)) else stem for stem in bare]
    return [str(int(stem)) if stem.isdecimal() else stem for stem in bare]


_READINGS: Sequence[Callable[[Sequence[str]], list[str]]] = (list, _base, _cityscapes, _bare, _numbers)


def best_keys(first: Named, second: Named) -> tuple[list[str], list[str]]:
    """Both sides' names, under the plainest reading that pairs the most of them."""
    for side in (first, second):
        if len(set(side.stems)) < len(side.stems):
            last = {stem: index for index, stem in enumerate(side.stems)}
            index = next(index for index, stem in enumerate(side.stems) if last[stem] != index)
            twins = side.shown[index], side.shown[last[side.stems[index]]]
            raise InputError(
                f"{side.source}: {examples(twins)} have one name. Choose some files with a quoted glob."
            )
    readings = [(read(first.stems), read(second.stems)) for read in _READINGS]
    distinct = [pair for pair in readings if all(len(set(keys)) == len(keys) for keys in pair)]
    return max(distinct, key=lambda pair: len(set(pair[0]) & set(pair[1])))


def partners(first: Named, second: Named) -> tuple[list[str], list[int]]:
    """For each mask of `first`, its name and the place of its partner in `second`."""
    keys, others = best_keys(first, second)
    problems = []
    for side, own, other, theirs in ((first, keys, second, set(others)), (second, others, first, set(keys))):
        if lonely := [shown for shown, key in zip(side.shown, own, strict=True) if key not in theirs]:
            listed = ", ".join(lonely[:5]) + (", ..." if len(lonely) > 5 else "")
            problems.append(
                f"{len(lonely):,} of {len(own):,} masks have no partner in {other.source}: {listed}"
            )
    if problems:
        raise InputError(
            f"{'; and '.join(problems)}. Masks are paired by name; to score some, give quoted globs."
        )
    places = {key: index for index, key in enumerate(others)}
    return keys, [places[key] for key in keys]
