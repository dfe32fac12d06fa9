"""The columns of a table that hold masks, and their ids."""

from collections.abc import Sequence

from evalcli.errors import InputError
from evalcli.inputs import ids
from evalcli.inputs.roles import ID, LABEL_NAMES, NUMERIC, PREDICTION_NAMES, Role, Side
from evalcli.ragged import Strings


def _role(name: str, usual: Sequence[str]) -> Role:
    groups = [f"{group} " + " ".join(f"{word}.bytes" for word in group.split()) for group in usual]
    return Role(
        name, groups, lambda field: field.kind in (*NUMERIC, "bytes"), "masks, as arrays or encoded images"
    )


_MASK = "mask masks segmentation seg"
PREDICTION = _role(
    "prediction",
    [PREDICTION_NAMES[0] + " pred_mask pred_masks predicted_mask pred_seg", "logits scores probs"],
)
LABEL = _role("label", [LABEL_NAMES[0] + " gt_mask true_mask gt_seg label_mask annotation", _MASK])


def find_masks(side: Side, role: Role, separate: bool) -> str:
    """In a table that is `separate` from the other role's, any usual name for a mask will do."""
    if (name := side.overrides.get(role.name)) and f"{name}.bytes" in side.table.fields:
        side.overrides[role.name] = f"{name}.bytes"
    field = side.find(role)
    if separate and not field:
        field = side.only(role) or side.find(_role(role.name, [_MASK, *LABEL.usual]))
    if not field:
        advice = "" if separate or role is PREDICTION else ", or give the labels with --labels"
        raise side.missing(role, advice)
    return field.name


def find_ids(side: Side, role: Role) -> str | None:
    """A table's ids, or else the file names that Hugging Face keeps, or leaves null, beside its images."""
    found = side.find(ID)
    if "id" in side.overrides or (found and not found.name.endswith(".path")):
        return found.name if found else None
    side.chosen.pop("id", None)
    own = str(side.chosen[role.name]).removesuffix("bytes") + "path"
    for column in (own, *([found.name] if found else [])):
        stored = side.table.read([column]).get(column) if column in side.table.fields else None
        if isinstance(stored, Strings) and stored.lengths.all() and not len(ids.repeats(side, column)):
            side.overrides["id"] = column
            return column
    if found:
        side.overrides["id"] = "none"
    return None


def find_columns(first: Side, second: Side) -> None:
    """Those of two tables, or of one that holds both roles."""
    if first is second and len(first.table.fields) == 1:
        raise InputError(f"{first.table.name} holds no labels. Give their file with --labels.")
    find_masks(second, LABEL, first is not second)
    find_masks(first, PREDICTION, first is not second)
    if first is second:
        find_ids(first, LABEL)
        return
    given = "id" in first.overrides or "id" in second.overrides
    columns = find_ids(first, PREDICTION), find_ids(second, LABEL)
    if not given and all(columns) and any(str(column).endswith(".path") for column in columns):
        stored = [
            ids.read_ids(side, str(name)).tolist()
            for side, name in zip((first, second), columns, strict=True)
        ]
        if set(stored[0]).isdisjoint(stored[1]):  # such as 7.jpg beside 7.png: no key to join on
            first.overrides["id"] = second.overrides["id"] = "none"
