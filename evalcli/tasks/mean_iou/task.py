from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.formats.table import Plan
from evalcli.inputs.masks.channels import Channels
from evalcli.inputs.masks.numbering import UNKNOWN, Numbering, shifted
from evalcli.inputs.masks.opening import open_masks
from evalcli.inputs.masks.pixels import Masks, PixelReader
from evalcli.inputs.masks.presets import PRESETS
from evalcli.inputs.source import Batch, Shard
from evalcli.kernels.backend import Confusion
from evalcli.kernels.digest import digest, digest_unordered
from evalcli.kernels.numpy.confusion import tally
from evalcli.ragged import Array
from evalcli.result import Result
from evalcli.state import State
from evalcli.tasks.mean_iou import figures
from evalcli.tasks.mean_iou.classes import Seen, choose_ids, find_classes, find_colours
from evalcli.tasks.mean_iou.settings import MeanIouSettings
from evalcli.tasks.task import MISTAKES, SHARE, Output, Spec, Statistic, Task

_PROBED_IMAGES = 16


class MeanIou(Task):
    name = "mean-iou"
    Settings = MeanIouSettings
    sample = "images"
    scales = dict.fromkeys(("*iou*", "*accuracy", "*dice"), SHARE) | {"wrong": MISTAKES}

    def __init__(self, settings: MeanIouSettings, device: str) -> None:
        super().__init__(settings, device)
        self.settings, preset = settings, PRESETS.get(settings.preset or "")
        names, self.classes = find_classes(settings, preset)
        default = 255 if self.classes <= 255 else None
        self.ignore = default if settings.ignore_index == "auto" else settings.ignore_index
        dataset_ids = preset.dataset_ids if preset else None
        self.usual_values = max(dataset_ids) + 1 if dataset_ids else self.classes + settings.reduce_zero_label
        colours = find_colours(settings.palette, preset)
        channels = Channels(self.classes, colours, settings.class_axis)
        self.source, label_files, encoded = open_masks(
            settings.predictions,
            settings.labels,
            settings.column,
            settings.labels_column,
            settings.on_duplicate,
            channels,
            train_ids=settings.label_ids == "train" or not (dataset_ids or settings.label_map),
        )
        self.reader = PixelReader(channels, encoded)
        label_ids = prediction_ids = None
        if preset and dataset_ids:
            label_ids, prediction_ids = choose_ids(settings, preset, label_files, self._first_values)
        label_dataset = dataset_ids if label_ids == "dataset" else None
        if settings.reduce_zero_label:
            label_dataset = shifted(self.classes)
        self.numberings = {
            "label": Numbering(self.classes, self.ignore, settings.label_map, label_dataset),
            "prediction": Numbering(
                self.classes,
                self.ignore,
                settings.prediction_map,
                dataset_ids if prediction_ids == "dataset" else None,
            ),
        }
        resolved = {
            "num_classes": self.classes,
            "ignore_index": self.ignore,
            "label_map": _as_json(settings.label_map),
            "prediction_map": _as_json(settings.prediction_map),
            "reduce_zero_label": settings.reduce_zero_label,
            "preset": settings.preset,
            "label_ids": label_ids,
            "prediction_ids": prediction_ids,
            "palette": None if settings.palette is None else f"{int(digest(np.array(colours)).sum()):016x}",
            "on_duplicate": settings.on_duplicate,
        }
        self.spec = Spec(self.name, resolved, names)

    def _first_values(self) -> Seen:
        """Those in the first labels and predictions; None where they come from colours or logits."""
        seen: tuple[set[int], set[int]] = set(), set()
        for pending in islice(self.source.batches(Plan(rows=1), Shard()), _PROBED_IMAGES):
            for _, *sides in self.reader.pairs(pending.load()):
                if all(side.are_classes for side in sides):
                    return None, None
                for values, side, found in zip(seen, sides, self._count(*sides)[1:3], strict=True):
                    values.update(() if side.are_classes else found.tolist())
        return seen[0] or None, seen[1] or None

    def _count(self, labels: Masks, predictions: Masks) -> Confusion:
        return self.backend.confusion(labels.values, predictions.values, self.usual_values, self.ignore)

    def observe(self, batch: Batch) -> Columns:
        parts: list[Confusion] = []
        for first, labels, predictions in self.reader.pairs(batch):
            cells = self._classes_of(labels, predictions, whole=first is None)
            parts.append(cells._replace(image=cells.image + (first or 0)))
            if first is None and len(parts) > 1:  # slabs of one image, which may be very many
                parts = [tally(_joined(parts))]
        cells = _joined(parts)
        return {"id": batch.ids, **figures.per_image(cells, len(batch), self.classes)}

    def _classes_of(self, labels: Masks, predictions: Masks, whole: bool) -> Confusion:
        """With `whole`, the rows are parts of one image."""
        masks = {"label": labels, "prediction": predictions}
        cells = self._count(
            *(side._replace(values=side.values.reshape(1, -1)) if whole else side for side in masks.values())
        )
        classes = {
            role: self.numberings[role](getattr(cells, role), side.are_classes)
            for role, side in masks.items()
        }
        for role, side in masks.items():
            if (unknown := classes[role] == UNKNOWN).any():
                raise self._out_of_range(role, side, int(getattr(cells, role)[unknown.argmax()]))
        return cells._replace(**classes)

    def _out_of_range(self, role: str, masks: Masks, value: int) -> InputError:
        image = int((masks.values == value).any(axis=1).argmax())
        numbering, advice = self.numberings[role], f"Renumber it with --{role}-map {value}=CLASS"
        if value in numbering.mapping:
            advice = f"--{role}-map makes it {numbering.mapping[value]}"
        elif self.spec.settings[f"{role}_ids"]:
            advice = f"They were read as {self.spec.settings[f'{role}_ids']} ids: see --{role}-ids"
        elif role == "label":
            advice += f", leave it out with --ignore-index {value}, or use a --preset"
            advice += "; if 0 is unlabelled, pass --reduce-zero-label" if value == self.classes else ""
        ignored = "" if self.ignore is None else f", or the ignored {self.ignore}"
        expected = (
            "an id of the data set" if numbering.dataset else f"a class id from 0 to {self.classes - 1}"
        )
        return InputError(
            f"{masks.where(image)}: a {role} is {value}; expected {expected}{ignored}. {advice}."
        )

    def tally(self, samples: Columns) -> State:
        return figures.tally(samples)

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        return figures.report(spec, state)

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if not state.total("scored_images"):
            raise InputError(
                "There is nothing to score: the input has no pixels, or every label is ignored. "
                f"See --ignore-index and {'--label-ids' if spec.settings['label_ids'] else '--label-map'}."
            )

    def outputs(self) -> list[Output]:
        return [Output(self.settings.output, self._rows)] if self.settings.output else []

    def _rows(self, batch: Batch, samples: Columns) -> Columns:
        if str(self.settings.output).lower().endswith(".npy"):
            return {"miou": samples["miou"]}
        return figures.image_rows(samples) | {"ignored": samples["ignored"]}

    def label_digests(self, batch: Batch, samples: Columns) -> Array:
        true = samples["counts"].values[:, 2]
        present = samples["class"].where(true > 0)
        return digest_unordered(present, [present.values, true[true > 0]])

    def summarise(self, samples: Columns) -> Columns:
        return {name: samples[name] for name in ("class", "counts", "miou")}

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        return figures.statistic(spec, summaries)

    @classmethod
    def merit(cls, spec: Spec, summaries: Columns) -> Array:
        merit: Array = summaries["miou"]
        return merit


def _joined(parts: Sequence[Confusion]) -> Confusion:
    return Confusion(*map(np.concatenate, zip(*parts, strict=True)))


def _as_json(mapping: Mapping[int, int]) -> dict[str, int]:
    return {str(old): new for old, new in sorted(mapping.items())}
