"""The classes, their colours, and how each side numbers them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, get_args

from evalcli.errors import InputError
from evalcli.formats.location import Location, ending
from evalcli.inputs.classes import choose_names, note_classes
from evalcli.inputs.masks.files import cityscapes_kind
from evalcli.inputs.masks.presets import PRESETS, Preset
from evalcli.inputs.reading import Resolver
from evalcli.settings.mean_iou import MeanIouSettings, Palette

Seen: TypeAlias = tuple[set[int] | None, set[int] | None]  # values in the labels and in the predictions


class Classes(NamedTuple):
    names: list[str] | None
    number: int
    regions: dict[str, list[int]]
    ignore: int | None


def find_classes(resolver: Resolver, settings: MeanIouSettings, preset: Preset | None) -> Classes:
    asked, declared = settings.ignore_index, None
    if isinstance(settings.classes, str) and ending(settings.classes) == ".json":
        from evalcli.formats.text.nnunet import read_data_set

        declared = read_data_set(settings.classes, with_ignore=asked == "auto")
    names = declared.names if declared else choose_names(resolver, preset.names if preset else None)
    if declared:
        note_classes(resolver, names, "flag")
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
    count, own = next(iter(given.values())), declared.ignore if declared else None
    usual = 255 if count <= 255 and settings.preset != "binary" else None
    ignore = asked if asked != "auto" else usual if own is None else own
    resolver.setting(
        "ignore_index", "none" if ignore is None else ignore, "default" if own is None else "file"
    )
    regions = {name: _members(name, value, names or (), count) for name, value in settings.region.items()}
    return Classes(names, count, regions or (declared.regions if declared else {}), ignore)


def _members(region: str, given: str | Sequence[int], names: Sequence[str], count: int) -> list[int]:
    """From ids or names joined by +."""
    if region in names or region.isdecimal():
        raise InputError(f"--region {region}: a gate could not tell it from the class. Choose another name.")
    words = [word.strip() for word in given.split("+")] if isinstance(given, str) else list(map(str, given))
    ids = set()
    for word in words or [""]:
        id = (
            int(word) if word.isdecimal() and len(word) < 9 else names.index(word) if word in names else count
        )
        if id >= count:
            expected = f"ids from 0 to {count - 1}{' or names' * bool(names)}, joined by +"
            raise InputError(f"--region {region}: there is no class {word!r}; expected {expected}.")
        ids.add(id)
    return sorted(ids)


def find_colours(palette: Any, preset: Preset | None) -> tuple[tuple[int, int], ...]:
    if palette is None:
        return tuple(preset.colours) if preset else ()
    if (
        isinstance(palette, str)
        and palette.lower() in get_args(Palette)
        and not Location.of(palette).is_file()
    ):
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
