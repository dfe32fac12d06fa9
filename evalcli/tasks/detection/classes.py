"""Naming the classes of a state, whose tallies know them only by their keys."""

import numpy as np

from evalcli.columns import Columns
from evalcli.ragged import Array
from evalcli.result import Row
from evalcli.samples import NAMED, Spec, name_keys
from evalcli.state import State

NAMES = "class_names"


def note_names(state: State, samples: Columns, keys: Array) -> None:
    """Record the undeclared names among these keys. Each row of the column NAMES holds all of them."""
    if names := samples[NAMES][0]:
        state.note(NAMES, (names[key] for key in np.unique(keys[keys < NAMED]).tolist()))


def class_rows(spec: Spec, state: State, keys: Array) -> dict[int, Row]:
    """The id and name of each declared class and of `keys`, by id. Undeclared names take the next ids."""
    declared = dict(zip(spec.facts["class_ids"], spec.classes or (), strict=True))
    numbered = sorted({*declared, *keys[keys >= NAMED].tolist()})
    rows = {key: {"id": key, "name": declared.get(key, str(key))} for key in numbered}
    names = state.notes(NAMES)
    first = numbered[-1] + 1 if numbered else 0
    for place, (key, name) in enumerate(zip(name_keys(names), names, strict=True)):
        rows[key] = {"id": first + place, "name": name}
    return rows
