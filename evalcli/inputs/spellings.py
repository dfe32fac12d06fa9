"""Names that mean one sample: `val/007.jpg`, `007_pred.png` and `7`. Every command pairs names here."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice, takewhile
from typing import NamedTuple

import numpy as np

from evalcli.columns import Column
from evalcli.errors import InputError
from evalcli.formats.location import ending, without_ending
from evalcli.formats.registry import FAMILIES
from evalcli.inputs.reading import Resolver
from evalcli.ragged import Array

WAYS = ("as written", "without endings", "without folders", "without zeros or endings of any kind")
WAYS_OF_SETS = ("by Cityscapes' names", "without shared words", "by their numbers")
_ANY_ENDING = re.compile(r"(?<=.)\.[A-Za-z][A-Za-z0-9]{0,9}$")
CITYSCAPES = re.compile(r"[a-z-]+_\d{6}_\d{6}")
_SPLIT = re.compile(r"(?<![a-z])(?:(train)(?:ing)?|(val)(?:id|idation)?|(test))(?![a-z])")


class Match(NamedTuple):
    places: Array  # of each name among the others, or -1
    way: int  # of spelling them alike; lower is plainer
    keys: Sequence[str]  # the names, so spelt

    @property
    def found(self) -> int:
        return int(np.count_nonzero(self.places >= 0))


def match_names(names: Sequence[str], others: Sequence[str]) -> Match:
    """By the plainest spelling that pairs the most, one to one. Words go only if nothing pairs with them."""
    best = Match(np.full(len(names), -1), 0, names)
    for way, (keys, theirs) in enumerate(zip(_spellings(names), _spellings(others), strict=True)):
        places = dict(zip(theirs, count()))
        if len(places) < len(theirs):
            places |= {key: -1 for key, uses in Counter(theirs).items() if uses > 1}
        places[""] = -1
        match = Match(np.array([places.get(key, -1) for key in keys], np.int64), way, keys)
        if len(set(match.places.tolist()) - {-1}) == match.found > best.found:
            best = match
        if best.found == len(names) or (best.found and way == len(WAYS) - 1):
            break
    return best


def note_match(
    resolver: Resolver, match: Match, names: Sequence[str], others: Sequence[str], flag: str
) -> None:
    """Record a spelling other than the plain one, and doubt it if it took `train_1` for `test_1`."""
    if match.way and match.found:
        resolver.decide("", "names paired", (WAYS + WAYS_OF_SETS)[match.way], "values", flag)
        row = int((match.places >= 0).argmax())
        pair = names[row], others[match.places[row]]
        ours, theirs = (set(_SPLIT.findall(name.lower())) for name in pair)
        if ours and theirs and ours.isdisjoint(theirs):
            resolver.doubt(
                "row-order", f"{pair[0]!r} was paired with {pair[1]!r}, which is of another split."
            )


class Unpaired(InputError):
    """Some samples of two inputs have no partner."""

    problems: str
    lacking: dict[str, int]  # how many, by input
    ids: Column  # of the others


def refuse_unpaired(
    what: str, inputs: Sequence[str], names: Sequence[Column], lacking: Sequence[Array], advice: str
) -> None:
    """`lacking` has the places among each of two inputs' `names` of those without a partner.

    Any {} in `what` stands for the input.
    """
    problems = [
        f"{len(rows):,} of {len(own):,} {what.format(input)} have no partner in {other}: "
        + ", ".join([*map(repr, own[rows[:5]].tolist()), *["..."] * (len(rows) > 5)])
        for input, other, own, rows in zip(inputs, inputs[::-1], names, lacking, strict=True)
        if len(rows)
    ]
    if problems:
        error = Unpaired(f"{'; and '.join(problems)}. {advice}")
        error.problems, error.lacking = (
            "; and ".join(problems),
            dict(zip(inputs, map(len, lacking), strict=True)),
        )
        error.ids = names[0][np.delete(np.arange(len(names[0])), lacking[0])]
        raise error


def barest(names: Sequence[str]) -> list[str]:
    """The last spelling that does not depend on which other names there are."""
    return next(islice(_spellings(names), len(WAYS) - 1, None))


def _spellings(names: Sequence[str]) -> Iterator[list[str]]:
    yield list(names)
    stems = [
        (without_ending(name) if ending(name) in FAMILIES else name).replace("\\", "/") for name in names
    ]
    yield stems
    yield (bases := [stem.rpartition("/")[2] for stem in stems])
    yield [_number(_ANY_ENDING.sub("", base)) for base in bases]
    yield [match[0] if (match := CITYSCAPES.search(base)) else base for base in bases]
    yield _without_shared_words(stems)
    bare = _without_shared_words(bases)
    if len({re.sub(r"\d+", "0", stem, count=1) for stem in bare}) == 1:  # as in img007
        bare = [match[1] if (match := re.fullmatch(r"\D*(\d+)\D*", stem)) else stem for stem in bare]
    yield list(map(_number, bare))


def _number(name: str) -> str:
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _without_shared_words(stems: Sequence[str]) -> list[str]:
    """Without the words that all start or end with, as in pred_12 or 12_mask."""
    start, end = shared_words(stems), shared_words([stem[::-1] for stem in stems])
    return [stem[start : len(stem) - end] for stem in stems]


def shared_words(stems: Sequence[str]) -> int:
    """The length of the whole words, without digits, that all begin with."""
    ends = zip(min(stems, default=""), max(stems, default=""), strict=False)
    words = re.match(r"\D*[_.\-/]", "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], ends)))
    return words.end() if words else 0
