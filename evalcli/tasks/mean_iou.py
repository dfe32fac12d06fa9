"""Intersection over union of masks, from the counts of each image's pixels."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from evalcli.columns import Columns, take, to_rows
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.kernels.backend import Confusion
from evalcli.kernels.digest import digest_unordered
from evalcli.kernels.numpy.confusion import tally
from evalcli.ragged import Array, Ragged
from evalcli.result import Doubt, Headline, Result
from evalcli.samples import Masks, Output, Spec
from evalcli.settings.mean_iou import MeanIouSettings
from evalcli.state import Keyed, Lowest, State, Total
from evalcli.stats.counts import defined, mean_where, ratio, weighted_sums
from evalcli.tasks.confusions import class_name, most_confused, renumbering
from evalcli.tasks.task import MISTAKES, SHARE, Statistic, Task

WORST = 20
_CITYSCAPES_LOW = 6  # its classes whose label ids could be train ids too


class MeanIou(Task):
    name = "mean-iou"
    Settings = MeanIouSettings
    sample = "images"
    scales = dict.fromkeys(("*iou*", "*accuracy", "*dice"), SHARE) | {"wrong": MISTAKES}

    def observe(self, batch: Masks) -> Columns:
        parts: list[Confusion] = []
        count, ignored = self.spec.settings["num_classes"], self.spec.settings["ignore_index"]
        for first, *sides in batch.pairs():
            labels, found = (side.values.reshape(1, -1) if first is None else side.values for side in sides)
            cells = self.backend.confusion(labels, found, batch.usual_values, ignored)
            classes = sides[0].classes(cells.label), sides[1].classes(cells.prediction)
            parts.append(Confusion(cells.image + (first or 0), *classes, cells.count))
            if first is None and len(parts) > 1:  # slabs of one image, which may be very many
                parts = [tally(_joined(parts))]
        return {"id": batch.ids, **_per_image(_joined(parts), len(batch), count)}

    def tally(self, samples: Columns) -> State:
        scored = np.flatnonzero(~np.isnan(samples["miou"]))
        pairs, places = _distinct(samples["pairs"].values)
        tallies = {
            "classes": Keyed(samples["class"].values, samples["counts"].values),
            "pairs": Keyed(pairs, np.bincount(places, samples["pair_counts"].values, len(pairs))),
            "images": Total(len(samples["miou"])),
            "scored_images": Total(len(scored)),
            "ignored": Total(int(samples["ignored"].sum())),
            "image_miou": Total.of_floats(samples["miou"][scored]),
            "worst": Lowest(take({"miou": samples["miou"], "id": samples["id"]}, scored), WORST),
        }
        return State(tallies)

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        classes, name = spec.settings["num_classes"], partial(class_name, spec.classes)
        counts = np.zeros((classes, 3), np.int64)
        present, sums = state.keyed("classes", 3)
        counts[present] = sums
        correct, predicted, true = counts.T
        dice = ratio(2 * correct, predicted + true)
        shares = {"iou": _iou(*counts.T), "accuracy": ratio(correct, true), "dice": dice}
        columns = {key: np.where(np.isnan(each), np.array(None), each) for key, each in shares.items()}
        columns |= {"correct": correct, "wrong": predicted + true - 2 * correct, "support": true}
        keys, confused = state.keyed("pairs")
        cells = keys // classes, keys % classes, confused
        image_mean, ignored = state.mean("image_miou", state.total("scored_images")), state.total("ignored")
        rows, worst = to_rows(columns), to_rows(state.rows("worst"))
        result = Result(
            metrics=defined(_metrics(correct, predicted, true, classes)) | {"per_image_miou": image_mean},
            counts={"images": state.total("images"), "pixels": int(true.sum()), "ignored": ignored},
            per_class=[{"id": index, "name": name(index), **row} for index, row in enumerate(rows)],
            tables={
                "confusions": most_confused(*cells, name),
                "worst_images": [{"id": row["id"], "miou": row["miou"]} for row in worst],
            },
            headline=Headline("miou", "iou"),
        )
        result.doubt(*_doubts(spec, counts, ignored, renumbering(*cells, name, "pixels")))
        return result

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
        ids, cell = np.unique(summaries["class"].values, return_inverse=True)
        image, means, classes = summaries["class"].owners(), summaries["miou"], spec.settings["num_classes"]
        sums = [weighted_sums(image, cell, counts, len(ids)) for counts in summaries["counts"].values.T]

        def metrics(weights: Array) -> dict[str, Array]:
            correct, predicted, true = (weighted(weights) for weighted in sums)
            image_mean = ratio(weights @ np.nan_to_num(means), weights @ ~np.isnan(means))
            return _metrics(correct, predicted, true, classes) | {"per_image_miou": image_mean}

        return metrics

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        return np.asarray(summaries["miou"])


def _joined(parts: Sequence[Confusion]) -> Confusion:
    return Confusion(*map(np.concatenate, zip(*parts, strict=True)))


def _bare(batch: Masks, samples: Columns) -> Columns:
    return {"miou": samples["miou"]}


def _rows(batch: Masks, samples: Columns) -> Columns:
    counts = samples["counts"]
    pixels = counts.sums(counts.values[:, 2])
    figures = {"miou": samples["miou"], "pixel_accuracy": ratio(counts.sums(counts.values[:, 0]), pixels)}
    return {"id": samples["id"], **figures, "pixels": pixels, "ignored": samples["ignored"]}


def _per_image(cells: Confusion, images: int, classes: int) -> Columns:
    """From cells of class ids, in image order, where a negative id is the ignored value.

    `class` lists an image's classes, and `counts` their correct, predicted and true pixels. `pairs` lists
    its cells as label * classes + prediction.
    """
    scored = cells.label >= 0
    ignored = np.bincount(cells.image[~scored], cells.count[~scored], images).astype(np.int64)
    image, label, prediction, count = (column[scored] for column in cells)
    # A prediction of the ignored value is a miss, and nobody's false positive: a pair with no pixels.
    named = np.where(prediction >= 0, count, 0)
    prediction = np.where(named, prediction, label)
    keys, places = _distinct(np.stack([label, prediction]) + image * classes)
    sums = ((places[0], named * (label == prediction)), (places[1], named), (places[0], count))
    counts = np.stack([np.bincount(at, added, len(keys)) for at, added in sums], axis=1).astype(np.int64)
    present = Ragged.from_lengths(keys % classes, np.bincount(keys // classes, minlength=images))
    pairs = Ragged(label * classes + prediction, np.searchsorted(image, np.arange(images + 1)))
    return {
        "class": present,
        "counts": present.with_values(counts),
        "pairs": pairs,
        "pair_counts": pairs.with_values(named),
        "ignored": ignored,
        "miou": ratio(np.bincount(keys // classes, _iou(*counts.T), images), present.lengths),
    }


def _distinct(keys: Array) -> tuple[Array, Array]:
    """The distinct keys in order, and each key's place among them. Dense ones need no sort."""
    size = int(keys.max(initial=0)) + 1
    if size > 4 * keys.size:
        return np.unique(keys, return_inverse=True)
    seen = np.zeros(size, bool)
    seen[keys] = True
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[keys]


def _iou(correct: Array, predicted: Array, true: Array) -> Array:
    return ratio(correct, predicted + true - correct)


def _metrics(correct: Array, predicted: Array, true: Array, classes: int) -> dict[str, Array]:
    """Over the last axis: the classes, of which absent ones may be left out."""
    iou, present, pixels = _iou(correct, predicted, true), predicted + true > 0, true.sum(-1)
    return {
        "miou": mean_where(iou, present),
        "pixel_accuracy": ratio(correct.sum(-1), pixels),
        "mean_accuracy": mean_where(ratio(correct, true), true > 0),
        "mean_dice": mean_where(ratio(2 * correct, predicted + true), present),
        "fw_iou": ratio((np.nan_to_num(iou) * true).sum(-1), pixels),
        "miou_absent_as_zero": ratio(np.nansum(iou, axis=-1), classes * (pixels > 0)),
    }


def _doubts(spec: Spec, counts: Array, ignored: int, renumbered: str) -> Iterator[Doubt]:
    settings, (correct, predicted, true) = spec.settings, counts.T
    if renumbered or (true.any() and not correct.any()):
        message = renumbered if correct.any() else "No pixel matches its label."
        advice = "See --label-map, --prediction-map, --reduce-zero-label, or with --preset, --prediction-ids."
        yield doubt("class-order", f"{message} {advice}", "--prediction-map OLD=NEW")
    as_stored = settings["label_ids"] != "dataset" and not settings["reduce_zero_label"]
    if as_stored and settings["ignore_index"] == 255 and ignored and not true[1:].any():
        message = (
            "The labels hold only 0 and an ignored 255, so no gate passes. If 255 is the object, pass "
            "--label-map 255=1; if it is void, --ignore-index 255."
        )
        yield doubt("ignored-255", message, "--label-map 255=1 --prediction-map 255=1")
    if settings["ignore_index"] == 255 and predicted.sum() < true.sum() and not predicted[1:].any():
        remedy, message = "--prediction-map 255=1", "The predictions hold only 0 and an ignored 255."
        yield doubt("predicted-255", f"{message} If 255 is the object, pass {remedy}.", remedy)
    from_low_ids = true.any() and ignored and not true[_CITYSCAPES_LOW:].any()
    if settings["preset"] == "cityscapes" and settings["label_ids"] == "dataset" and from_low_ids:
        message = "No scored label is above 18. If the labels are train ids, pass --label-ids train."
        yield doubt("class-order", message, "--label-ids train")
