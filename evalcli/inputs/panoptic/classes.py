"""The classes: their ids and names, which are things and which stuff, and what is void."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from evalcli import limits
from evalcli.errors import InputError, examples, nearest
from evalcli.formats.location import ending
from evalcli.formats.panoptic import Category, read_categories
from evalcli.inputs.classes import load_class_names, note_classes, plain_name
from evalcli.inputs.reading import Resolver
from evalcli.options import flag
from evalcli.ragged import Array
from evalcli.result import Evidence
from evalcli.settings.panoptic import PanopticSettings

VOID, UNKNOWN = -1, -2  # in place of a class
_RANGE = re.compile(r"(-?[0-9]{1,9})(?:-([0-9]{1,9}))?")
USUAL_VOID = 255


class Classes(Struct, frozen=True):
    ids: Array  # ascending
    names: list[str] | None
    things: Array  # flags
    void: list[int] | None  # None for every id that is no class

    def places(self, ids: Array) -> Array:
        """Each id's place among the classes, VOID or UNKNOWN."""
        places = np.minimum(np.searchsorted(self.ids, ids), len(self.ids) - 1)
        void = True if self.void is None else np.isin(ids, self.void)
        return np.where(self.ids[places] == ids, places, np.where(void, VOID, UNKNOWN))

    def described(self) -> dict[str, str]:
        """As the flags that say the same."""
        kinds = {"things": spans(self.ids[self.things]), "stuff": spans(self.ids[~self.things])}
        return kinds | {"void": "unlisted" if self.void is None else spans(self.void)}


def spans(ids: Iterable[int]) -> str:
    """Ascending ids in the form 0-7,12."""
    runs: list[list[int]] = []
    for id in map(int, ids):
        if runs and id == runs[-1][1] + 1 and id > 0:
            runs[-1][1] = id
        else:
            runs.append([id, id])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs) or "none"


def find_classes(
    resolver: Resolver, settings: PanopticSettings, declared: Sequence[Category], has_arrays: bool
) -> Classes:
    """`declared` are the categories of the inputs' JSON."""
    names, is_thing = _listed(resolver, settings, declared)
    void = _ids("void", [word for word in settings.void if word != "unlisted"], names)
    things, stuff = (
        None if (given := getattr(settings, key)) is None else _ids(key, given, names)
        for key in ("things", "stuff")
    )
    by: Evidence = "file" if things is None and stuff is None and settings.classes is None else "flag"
    things, stuff = _kinds(things, stuff, void, names, is_thing)
    ids = sorted(things | stuff)
    limits.check(len(ids), limits.CLASSES, "classes", "--things and --stuff")
    if not settings.void and has_arrays and USUAL_VOID not in ids:
        void = {USUAL_VOID}
    classes = Classes(
        np.array(ids, np.int64),
        [names[id] for id in ids] if names else None,
        np.array([id in things for id in ids]),
        None if "unlisted" in settings.void else sorted(void),
    )
    note_classes(resolver, classes.names, "file" if settings.classes is None else "flag")
    for key, value in classes.described().items():
        evidence: Evidence = by if key != "void" else "flag" if settings.void else "default"
        pin = f"{flag(key)} {value}" * has_arrays
        resolver.decide("", key, value, evidence, f"{flag(key)} CLASSES", pin)
    resolver.settled |= {"void-255"} if settings.void else set()
    return classes


def _listed(
    resolver: Resolver, settings: PanopticSettings, declared: Sequence[Category]
) -> tuple[dict[int, str], dict[int, bool]]:
    """Each listed class's name, and whether it is a thing where a file says so."""
    given: Any = settings.classes
    where = "the categories"
    if isinstance(given, str) and ending(given) == ".json" and (categories := read_categories(given)):
        where, declared, given = given, categories, None
    elif isinstance(given, list | tuple) and given and all(isinstance(each, Mapping) for each in given):
        declared, given = _in_memory(given), None
    names: dict[int, str] = {}
    is_thing: dict[int, bool] = {}
    for each in declared:
        name = str(each.id if each.name is None else each.name)
        if names.setdefault(each.id, name) != name:
            raise InputError(f"In {where}, the id {each.id} is both {names[each.id]!r} and {name!r}.")
        if each.isthing is not None and is_thing.setdefault(each.id, bool(each.isthing)) != each.isthing:
            raise InputError(f"In {where}, {name!r} is both a thing and stuff.")
    if listed := load_class_names(given):
        if beyond := [id for id in names if not 0 <= id < len(listed)]:
            named = f"--classes names the ids 0 to {len(listed) - 1}"
            raise InputError(f"{named}, but the categories include {examples(beyond)}. Leave it out.")
        names = {id: listed[id] for id in names or range(len(listed))}
    return names, is_thing


def _in_memory(categories: Sequence[Mapping[str, object]]) -> list[Category]:
    try:
        return msgspec.convert(categories, list[Category])
    except msgspec.ValidationError as error:
        raise InputError(f"classes: {error}; expected categories with id, name and isthing.") from error


def _ids(key: str, words: Sequence[str], names: Mapping[int, str]) -> set[int]:
    """From ids, ranges of them and names."""
    ids: set[int] = set()
    for word in filter(None, words):
        if match := _RANGE.fullmatch(word):
            first, last = int(match[1]), int(match[2] or match[1])
            if last < first:
                raise InputError(f"{flag(key)}: the range {word} is empty.")
            limits.check(last - first + 1, limits.CLASSES, "classes", flag(key))
            ids.update(range(first, last + 1))
        elif named := [id for id, name in names.items() if plain_name(name) == plain_name(word)]:
            ids.update(named)
        elif word.lower() == "none":
            continue
        elif not names:
            advice = "Give the names in id order with --classes."
            raise InputError(f"{flag(key)}: {word!r} is not an id or a range. {advice}", "--classes FILE")
        else:
            raise InputError(f"{flag(key)}: no class is named {word!r}. {nearest(word, names.values())}")
    if names and key != "void" and (unlisted := ids - names.keys()):
        ids -= unlisted  # a range may span the gaps among the ids
        if alone := unlisted & {int(word) for word in words if re.fullmatch(r"-?[0-9]{1,9}", word)}:
            raise InputError(f"{flag(key)}: no class has the id {examples(sorted(alone))}.")
    return ids


def _kinds(
    things: set[int] | None,
    stuff: set[int] | None,
    void: set[int],
    names: Mapping[int, str],
    is_thing: Mapping[int, bool],
) -> tuple[set[int], set[int]]:
    """Given one kind alone, the other listed classes are of the other."""
    listed = names.keys() - void
    if things is None and stuff is None:
        if not names or (unsaid := listed - is_thing.keys()):
            lacking = f"The class {names[min(unsaid)]!r} has no `isthing`. " if names else ""
            raise InputError(
                f"{lacking}Say which classes are things and which are stuff, as in --things 0-7 --stuff "
                "8-18, or give --classes a JSON of categories with `isthing`.",
                "--classes FILE",
            )
        things = {id for id in listed if is_thing[id]}
    things = listed - (stuff or set()) if things is None else things
    stuff = listed - things if stuff is None else stuff
    overlaps = {"things and stuff": things & stuff, "things and void": things & void}
    for kinds, both in (overlaps | {"stuff and void": stuff & void}).items():
        if both:
            raise InputError(f"The classes {spans(sorted(both))} are given as both {kinds}.")
    if rest := sorted(listed - things - stuff):
        fault = f"The classes {examples(names[id] for id in rest)} are neither things nor stuff"
        raise InputError(f"{fault}. Add them to one, or leave them out with --void {spans(rest)}.")
    if not things | stuff:
        raise InputError("There are no classes to score. See --things, --stuff and --void.")
    return things, stuff


def doubt_numbering(resolver: Resolver, true: Sequence[Category], predicted: Sequence[Category]) -> None:
    """In case the predictions' JSON gives the labels' names to other ids."""
    ids = {each.name: each.id for each in true}
    same = {(each.id, each.name) for each in true}
    shared = (each for each in predicted if each.name is not None and each.name in ids)
    if moved := [each for each in shared if (each.id, each.name) not in same]:
        first, pairs = moved[0], ",".join(f"{each.id}={ids[each.name]}" for each in moved)
        numbers = f"{first.id} in the predictions' categories and {ids[first.name]} in the labels'"
        message = f"{first.name!r} is {numbers}, and classes are matched by id. See --prediction-map."
        resolver.doubt("class-order", message, shlex.join(["--prediction-map", pairs]))
