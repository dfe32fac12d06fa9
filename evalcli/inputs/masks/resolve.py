"""Deciding how masks in any layout are read, with one sample for each image or volume."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from evalcli import kernels
from evalcli.columns import to_host
from evalcli.formats.registry import NIFTI
from evalcli.formats.table import Plan
from evalcli.inputs.batch import Shard
from evalcli.inputs.masks.batches import MaskReader, Numbering
from evalcli.inputs.masks.channels import Channels
from evalcli.inputs.masks.classes import Seen, choose_ids, find_classes, find_colours
from evalcli.inputs.masks.gallery import Photographs
from evalcli.inputs.masks.opening import Opened, open_masks
from evalcli.inputs.masks.pixels import Aligned
from evalcli.inputs.masks.presets import PRESETS, shifted
from evalcli.inputs.masks.space import Space
from evalcli.inputs.masks.stacks import integers
from evalcli.inputs.reading import Reading, Resolver
from evalcli.kernels.digest import digest
from evalcli.result import Evidence
from evalcli.samples import Spec
from evalcli.settings.mean_iou import MeanIouSettings

_PROBED_IMAGES = 16


def resolve(resolver: Resolver, settings: MeanIouSettings) -> Reading:
    preset, binary = PRESETS.get(settings.preset or ""), settings.preset == "binary"
    names, count, regions, ignore = find_classes(resolver, settings, preset)
    asked = settings.ignore_index != "auto"
    resolver.settled |= {"ignored-255", "object-255"} if asked else set()
    dataset, colours = preset.dataset_ids if preset else None, find_colours(settings.palette, preset)
    listings = map(resolver.listing, ("predictions", "labels"))
    volumes = settings.volumes or any(each and each.files[0].ending == NIFTI for each in listings)
    channels = Channels(count, colours, settings.class_axis, 2 + volumes)
    train_ids = settings.label_ids == "train" or not (dataset or settings.label_map)
    opened = open_masks(resolver, settings, channels, train_ids)
    label_ids = prediction_ids = None
    if preset and dataset:
        probe = partial(_first_values, opened)
        label_ids, prediction_ids = choose_ids(settings, preset, opened.sides[1].table.files, probe)
        resolver.setting("label_ids", label_ids, "values")
        resolver.setting("prediction_ids", prediction_ids, "values")
    true = shifted(count) if settings.reduce_zero_label else dataset if label_ids == "dataset" else None
    predicted = dataset if prediction_ids == "dataset" else None
    resolved: dict[str, Any] = {
        "num_classes": count,
        "ignore_index": ignore,
        "label_map": _as_json(settings.label_map),
        "prediction_map": _as_json(settings.prediction_map),
        "reduce_zero_label": settings.reduce_zero_label,
        "preset": settings.preset,
        "label_ids": label_ids,
        "prediction_ids": prediction_ids,
        "palette": None if settings.palette is None else f"{int(digest(np.array(colours)).sum()):016x}",
        "on_duplicate": settings.on_duplicate,
    }
    thresholds, facts, usual = None, {}, max(dataset) + 1 if dataset else count + settings.reduce_zero_label
    if binary:
        from evalcli.inputs.masks.thresholds import choose_thresholds

        predicted = {0: 0, 1: 1, 255: 1}
        true = {value: id for value, id in predicted.items() if value != ignore}
        resolved["decision_threshold"] = settings.threshold
        thresholds = choose_thresholds(resolver, settings, _pairs(opened), ignore)
    if thresholds:  # not among the settings, since a baseline may hold masks where this run has scores
        facts = {"score_type": thresholds.kind, "thresholds": list(thresholds.swept)}
        usual = len(thresholds.swept) + 2
    space = _space(resolver, settings, opened, volumes)
    resolved |= _of_cases(settings, space, regions)
    numbering = partial(Numbering, classes=count, ignore=ignore, binary=binary, ignore_asked=asked)
    labels = numbering("label", mapping=settings.label_map, dataset=true, ids=label_ids)
    found = numbering("prediction", mapping=settings.prediction_map, dataset=predicted, ids=prediction_ids)
    convert = MaskReader(opened.reader, space, labels, found, thresholds, usual)
    resolver.glance = convert.is_sound if convert.is_simple else None
    resolver.gallery = Photographs.of(opened.source, settings.images)
    spec = Spec(resolver.command, resolved, names, facts)
    return resolver.reading(spec, opened.source, convert, opened.sides)


def _of_cases(settings: MeanIouSettings, space: Space, regions: Mapping[str, list[int]]) -> dict[str, Any]:
    """The settings that a run records only if it uses them."""
    resolved: dict[str, Any] = {"boundary": True} if settings.boundary else {}
    if space.volumes or regions or space.surface:
        resolved |= {"volumes": space.volumes, "region": regions}
    if space.surface:
        resolved |= {"surface": True, "surface_tolerance": settings.surface_tolerance}
        resolved |= {"spacing": list(space.spacing), "distance_unit": space.unit}
    return resolved


def _as_json(mapping: Mapping[int, int]) -> dict[str, int]:
    return {str(old): new for old, new in sorted(mapping.items())}


def _pairs(opened: Opened, samples: int | None = None) -> Iterator[Aligned]:
    for pending in islice(opened.source.batches(Plan(rows=1), Shard()), samples):
        if len(batch := pending.load()):
            yield from opened.reader.pairs(batch)


def _first_values(opened: Opened) -> Seen:
    """Those in the first labels and predictions; None where they come from colours or logits."""
    seen: tuple[set[int], set[int]] = set(), set()
    for pair in _pairs(opened, _PROBED_IMAGES):
        sides = integers(pair.labels, "label"), integers(pair.best_classes(), "prediction")
        if all(side.are_classes for side in sides):
            return None, None
        cells = kernels.select().confusion(to_host(sides[0].values), to_host(sides[1].values), 256, None)
        for values, side, found in zip(seen, sides, cells[1:3], strict=True):
            values.update(() if side.are_classes else found.tolist())
    return seen[0] or None, seen[1] or None


def _space(resolver: Resolver, settings: MeanIouSettings, opened: Opened, volumes: bool) -> Space:
    header, asked, surface = opened.header, settings.spacing, settings.measures_surfaces
    if surface:
        steps = " x ".join(f"{step:.6g}" for step in asked or header.spacing or [1])
        value = steps if asked else f"{steps} {header.unit}" + ", or each file's own" * bool(header.spacing)
        by: Evidence = "flag" if asked else "file" if header.spacing else "default"
        resolver.decide("", "spacing", value, by, "--spacing A,B,C")
    elif asked:
        resolver.warnings.append("--spacing changes nothing without --surface.")
    unit = "those of --spacing" if asked else header.unit
    return Space(volumes, surface, settings.boundary, settings.check_affines, asked, unit)
