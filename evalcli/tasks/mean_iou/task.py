from collections.abc import Sequence

import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.kernels.backend import Confusion
from evalcli.kernels.digest import digest_unordered
from evalcli.kernels.numpy.confusion import tally
from evalcli.ragged import Array
from evalcli.result import Result
from evalcli.samples import Masks, Output, Spec
from evalcli.settings.mean_iou import MeanIouSettings
from evalcli.state import State
from evalcli.tasks.mean_iou import figures
from evalcli.tasks.task import MISTAKES, SHARE, Statistic, Task


class MeanIou(Task):
    name = "mean-iou"
    Settings = MeanIouSettings
    sample = "images"
    scales = dict.fromkeys(("*iou*", "*accuracy", "*dice"), SHARE) | {"wrong": MISTAKES}

    def observe(self, batch: Masks) -> Columns:
        parts: list[Confusion] = []
        for first, *sides in batch.pairs():
            labels, predictions = (
                side.values.reshape(1, -1) if first is None else side.values for side in sides
            )
            cells = self.backend.confusion(
                labels, predictions, batch.usual_values, self.spec.settings["ignore_index"]
            )
            classes = sides[0].classes(cells.label), sides[1].classes(cells.prediction)
            parts.append(Confusion(cells.image + (first or 0), *classes, cells.count))
            if first is None and len(parts) > 1:  # slabs of one image, which may be very many
                parts = [tally(_joined(parts))]
        return {
            "id": batch.ids,
            **figures.per_image(_joined(parts), len(batch), self.spec.settings["num_classes"]),
        }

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

    def outputs(self, settings: MeanIouSettings) -> list[Output]:
        path = settings.output
        return [Output(path, _bare if path.lower().endswith(".npy") else _rows)] if path else []

    def label_digests(self, batch: Masks, samples: Columns) -> Array:
        true = samples["counts"].values[:, 2]
        present = samples["class"].where(true > 0)
        return digest_unordered(present, [present.values, true[true > 0]])

    def summarise(self, samples: Columns) -> Columns:
        return {name: samples[name] for name in ("class", "counts", "miou")}

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        return figures.statistic(spec, summaries)

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        return np.asarray(summaries["miou"])


def _joined(parts: Sequence[Confusion]) -> Confusion:
    return Confusion(*map(np.concatenate, zip(*parts, strict=True)))


def _bare(batch: Masks, samples: Columns) -> Columns:
    return {"miou": samples["miou"]}


def _rows(batch: Masks, samples: Columns) -> Columns:
    return figures.image_rows(samples) | {"ignored": samples["ignored"]}
