"""What the values of masks suggest of their classes."""

from contextlib import suppress

from evalcli.errors import InputError
from evalcli.formats.location import Location
from evalcli.inspect.survey import ColumnSurvey, Survey, survey
from evalcli.options import flag

COUNT_NOTE = "--num-classes is a guess from the values that were seen."
_BINARY = {"0", "1", "255"}


def data_sets(path: str) -> list[str]:
    """nnU-Net leaves its dataset.json among its predictions, and beside the folder of labels."""
    source = Location.of(path.rstrip("/"))
    return [
        file.name for folder in (source, source.parent) if (file := folder.child("dataset.json")).is_file()
    ]


def guess_classes(found: Survey, labels: str | None) -> list[tuple[str, dict[str, str]]]:
    """Settings, each with a note on why."""
    truth = list[ColumnSurvey]()
    with suppress(InputError):
        truth = survey(labels)[0].columns if labels else []
    masks = [column for column in (*found.columns, *truth) if column.axes or column.kind == "bytes"]
    if _are_scores(found.columns, truth):
        return [("--preset binary is a guess, since the labels hold one object.", {"preset": "binary"})]
    if logits := [column for column in masks if column.kind == "float" and column.axes >= 3]:
        return [
            (COUNT_NOTE, {"num_classes": str(min(size for size in logits[0].shape if size and size > 1))})
        ]
    guesses = []
    if masks and all(set(column.values) <= _BINARY for column in masks):
        for key, columns in (("label_map", truth), ("prediction_map", found.columns)):
            if any(set(column.values) == {"0", "255"} for column in columns):
                guesses.append((f"{flag(key)} takes 255 for the object, not for void.", {key: "255=1"}))
    count = max([2, *(int(column.max_class) + 1 for column in masks if column.max_class is not None)])
    count = 255 if any(column.kind == "bytes" for column in masks) else count
    return [*guesses, (COUNT_NOTE, {"num_classes": str(count)})]


def _are_scores(found: list[ColumnSurvey], truth: list[ColumnSurvey]) -> bool:
    """Whether there is one score for each pixel, against labels of one object."""
    if len(found) != 1 or len(truth) != 1 or set(truth[0].values) not in ({"0", "1"}, {"0", "255"}):
        return False
    is_grey = (found[0].max_class or 0) > 127
    return is_grey or (found[0].kind == "float" and found[0].axes <= truth[0].axes)
