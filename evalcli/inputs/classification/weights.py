"""A weight for each row, from a column or a file that the user names."""

from collections.abc import Iterable

import numpy as np

from evalcli import limits
from evalcli.columns import to_host
from evalcli.errors import InputError
from evalcli.formats.location import Location
from evalcli.formats.table import ARRAY
from evalcli.inputs.batch import Batch
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side, one_number
from evalcli.inputs.shapes import scalars
from evalcli.names import is_usual
from evalcli.ragged import Array

_MEANT_AS_WEIGHTS = "sample_weight sample_weights instance_weight example_weight row_weight"
WEIGHT = one_number("weight", _MEANT_AS_WEIGHTS, "weight weights w")


def find_weights(resolver: Resolver, *sides: Side) -> list[Side]:
    """The further input that holds the weights; none if one of the sides does, or if there are none."""
    asking = [side for side in dict.fromkeys(sides) if "weight" in side.overrides]
    names, source = {side.overrides["weight"] for side in asking}, resolver.sources["weights"]
    for side in asking:
        side.bind("weight", None, "flag")
    if "none" in names or (isinstance(source, str) and source == "none"):
        resolver.decide("", "weights", "none", "flag", "--column weight=NAME")
        return []
    if len(asking) > 1:
        raise InputError("Both --column and --labels-column name a weight. Give one of them.")
    name = next(iter(names), None)
    if (
        isinstance(source, str)
        and any(source in side.table.fields for side in sides)
        and not Location.of(source).is_file()
    ):
        raise InputError(f"--weights takes a file. For the column {source!r}, pass --column weight={source}.")
    if source is not None:
        own = Side(resolver.open("weights"), {"weight": name} if name else {}, flag="", name="weights")
        _choose(own, name)
        return [own]
    if name:
        _choose(next((side for side in (*asking, *sides) if side.named(name)), asking[0]), name)
        return []
    columns = (column for side in sides for column in side.table.fields)
    if unused := next((column for column in columns if is_usual(column, [_MEANT_AS_WEIGHTS])), None):
        advice = f"To weigh the rows, pass --column weight={unused}; to silence this, weight=none."
        resolver.warnings.append(f"Column {unused!r} was not used. {advice}")
    return []


def _choose(side: Side, name: str | None) -> None:
    """The flag may have been given for the other side, so the search is made apart."""
    asked = Side(side.table, {"weight": name} if name else {})
    candidates = [asked.named(name)] if name else asked.spare()
    if len(candidates) == 1 and candidates[0]:  # one stray word makes text of it, and the error names that
        asked.require_numbers(candidates[0].name)
    column = asked.require(WEIGHT).name
    side.bind("weight", column, "flag" if name else "default" if column == ARRAY else "name")


def weighing(sides: Iterable[Side]) -> dict[str, bool]:
    """What a spec's settings say of weights."""
    return {"weights": True} if any("weight" in side.chosen for side in sides) else {}


def weights_in(batch: Batch) -> Array | None:
    if "weight" not in batch:
        return None
    column = scalars(to_host(batch["weight"]), lambda row: batch.where("weight", row), "weight")
    weights = np.asarray(column, np.float64)
    if (bad := ~((weights >= 0) & (weights <= limits.WEIGHT))).any():
        found = "missing" if np.isnan(weights[bad][0]) else f"{weights[bad][0]:g}"
        fault = f"{batch.where('weight', int(bad.argmax()))}: the weight is {found}"
        raise InputError(f"{fault}; expected a number from 0 to {limits.WEIGHT:g}.")
    return weights
