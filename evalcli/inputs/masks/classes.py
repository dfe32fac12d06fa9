"""The classes, their colours, and how each side numbers them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from evalcli.errors import InputError
from evalcli.formats.location import Location
from evalcli.inputs.classes import choose_names
from evalcli.inputs.masks.files import cityscapes_kind
from evalcli.inputs.masks.presets import PRESETS, Preset
from evalcli.inputs.reading import Resolver
from evalcli.settings.mean_iou import MeanIouSettings

Seen: TypeAlias = tuple[set[int] | None, set[int] | None]  # values in the labels and in the predictions


def find_classes(
    resolver: Resolver, settings: MeanIouSettings, preset: Preset | None
) -> tuple[list[str] | None, int]:
    names = choose_names(resolver, preset.names if preset else None)
    counts = {
        "--num-classes": settings.num_classes,
        "--classes": names and len(names),
        "--preset": preset and len(preset.names),
    }
    given = {flag: count for flag, count in counts.items() if isinstance(count, int)}
    if settings.classes is None:
        given.pop("--classes", None)
    if len(set(given.values())) > 1:
        raise InputError(" but ".join(f"{flag} gives {count} classes" for flag, count in given.items()) + ".")
    return names, next(iter(given.values()))


def find_colours(palette: Any, preset: Preset | None) -> tuple[tuple[int, int], ...]:
    if palette is None:
        return tuple(preset.colours) if preset else ()
    if isinstance(palette, str) and palette.lower() in PRESETS and not Location.of(palette).is_file():
        return tuple(PRESETS[palette.lower()].colours)
    from evalcli.formats.text.palette import checked_palette, read_palette

    colours = read_palette(palette) if isinstance(palette, str) else checked_palette(palette, "palette")
    return tuple((int.from_bytes(bytes(colour)), index) for index, colour in colours.items())


def choose_ids(
    settings: MeanIouSettings, preset: Preset, label_files: Sequence[Location], probe: Callable[[], Seen]
) -> tuple[str, str]:
    """How the labels and the predictions are numbered, from values that only one numbering has."""
    kind, classes = cityscapes_kind(label_files[0]) if label_files else None, len(preset.names)
    label_ids: str = settings.label_ids
    prediction_ids: str = settings.prediction_ids
    if label_ids == "auto" and (kind or settings.label_map or settings.reduce_zero_label):
        label_ids = "train" if kind == "labelTrainIds" else "dataset"
    if "auto" not in (label_ids, prediction_ids):
        return label_ids, prediction_ids

    true, predicted = probe()
    beyond = {value for value in preset.dataset_ids or () if value >= classes}
    if label_ids == "auto":
        label_ids = "train" if true and 255 in true and not true & beyond else "dataset"
    if prediction_ids != "auto":
        return label_ids, prediction_ids
    if predicted and predicted & (beyond - settings.prediction_map.keys()):
        return label_ids, "dataset"
    if predicted is None or predicted & preset.train_evidence or settings.prediction_map:
        return label_ids, "train"
    raise InputError(
        f"The predictions could be numbered either way for {settings.preset}. Pass --prediction-ids "
        f"train if they run from 0 to {classes - 1}, or --prediction-ids dataset if they are "
        "numbered as its label files are."
    )
