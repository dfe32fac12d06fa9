"""The columns of a table that hold masks, and their ids."""

from evalcli.columns import as_strings
from evalcli.errors import InputError
from evalcli.inputs import ids
from evalcli.inputs.roles import ID, NUMERIC, Role, Side, holding
from evalcli.inputs.spellings import match_names
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES
from evalcli.ragged import Strings

_masks = holding("masks, as arrays or encoded images", lambda field: field.kind in (*NUMERIC, "bytes"))


def _role(name: str, *usual: str) -> Role:
    return _masks(name, *(f"{group} {group.replace(' ', '.bytes ')}.bytes" for group in usual))


_MASK, _PREDICTED = "mask masks segmentation seg", " pred_mask pred_masks predicted_mask pred_seg"
PREDICTION = _role("prediction", PREDICTION_NAMES[0] + _PREDICTED, "logits scores probs")
LABEL = _role("label", LABEL_NAMES[0] + " gt_mask true_mask gt_seg label_mask annotation", _MASK)


def find_masks(side: Side, role: Role, separate: bool) -> str:
    """In a table that is `separate` from the other role's, any usual name for a mask will do."""
    field = side.find(role)
    if separate and not field:
        field = side.only(role) or side.find(_role(role.name, _MASK, *LABEL.usual))
    if not field:
        own = (
            () if separate or role is PREDICTION else (", or give the labels with --labels", "--labels FILE")
        )
        raise side.missing(role, *own)
    return field.name


def find_ids(side: Side, role: Role) -> str | None:
    """A table's ids, or else the file names that Hugging Face keeps, or leaves null, beside its images."""
    found = side.find(ID)
    if "id" in side.overrides or (found and not found.name.endswith(".path")):
        return found.name if found else None
    side.bind("id", None, "default")
    own = str(side.chosen[role.name]).removesuffix("bytes") + "path"
    for column in (own, *([found.name] if found else [])):
        stored = side.table.read([column]).get(column) if column in side.table.fields else None
        if isinstance(stored, Strings) and stored.lengths.all() and not len(ids.repeats(side, column)):
            side.bind("id", column, "file")
            return column
    if found:
        side.bind("id", None, "file")
    return None


def find_columns(first: Side, second: Side) -> None:
    """Those of two tables, or of one that holds both roles."""
    if first is second and len(first.table.fields) == 1:
        raise InputError(
            f"{first.table.name} holds no labels. Give their file with --labels.", "--labels FILE"
        )
    find_masks(second, LABEL, first is not second)
    find_masks(first, PREDICTION, first is not second)
    if first is second:
        find_ids(first, LABEL)
        return
    given = "id" in first.overrides or "id" in second.overrides
    columns = find_ids(first, PREDICTION), find_ids(second, LABEL)
    if not given and all(columns) and any(str(column).endswith(".path") for column in columns):
        stored = [as_strings(side.head(side.column("id").name)).tolist() for side in (first, second)]
        if match_names(*stored).found < len(stored[0]) and set(stored[0]).isdisjoint(
            stored[1]
        ):  # no key to join on
            for side in (first, second):
                side.bind("id", None, "file")
