"""Mean IoU's per-image counts, its state, and the figures that come from them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from evalcli.columns import Columns, take, to_rows
from evalcli.doubts import doubt
from evalcli.kernels.backend import Confusion
from evalcli.ragged import Array, Ragged
from evalcli.result import Doubt, Headline, Result
from evalcli.samples import Spec
from evalcli.state import Keyed, Lowest, State, Total
from evalcli.stats.counts import defined, mean_where, ratio, weighted_sums
from evalcli.tasks.confusions import class_name, most_confused, renumbering
from evalcli.tasks.task import Statistic

WORST = 20
_CITYSCAPES_LOW = 6  # its classes whose label ids could be train ids too


def per_image(cells: Confusion, images: int, classes: int) -> Columns:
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


def image_rows(samples: Columns) -> Columns:
    counts = samples["counts"]
    pixels = counts.sums(counts.values[:, 2])
    return {
        "id": samples["id"],
        "miou": samples["miou"],
        "pixel_accuracy": ratio(counts.sums(counts.values[:, 0]), pixels),
        "pixels": pixels,
    }


def tally(samples: Columns) -> State:
    scored = np.flatnonzero(~np.isnan(samples["miou"]))
    pairs, places = _distinct(samples["pairs"].values)
    return State(
        {
            "classes": Keyed(samples["class"].values, samples["counts"].values),
            "pairs": Keyed(pairs, np.bincount(places, samples["pair_counts"].values, len(pairs))),
            "images": Total(len(samples["miou"])),
            "scored_images": Total(len(scored)),
            "ignored": Total(int(samples["ignored"].sum())),
            "image_miou": Total.of_floats(samples["miou"][scored]),
            "worst": Lowest(take({"miou": samples["miou"], "id": samples["id"]}, scored), WORST),
        }
    )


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


def report(spec: Spec, state: State) -> Result:
    classes, name = spec.settings["num_classes"], partial(class_name, spec.classes)
    counts = np.zeros((classes, 3), np.int64)
    present, sums = state.keyed("classes", 3)
    counts[present] = sums
    correct, predicted, true = counts.T
    shares = {
        "iou": _iou(*counts.T),
        "accuracy": ratio(correct, true),
        "dice": ratio(2 * correct, predicted + true),
    }
    columns: Columns = {
        share: np.where(np.isnan(values), np.array(None), values) for share, values in shares.items()
    }
    columns |= {"correct": correct, "wrong": predicted + true - 2 * correct, "support": true}
    keys, confused = state.keyed("pairs")
    cells = keys // classes, keys % classes, confused
    result = Result(
        metrics=defined(_metrics(correct, predicted, true, classes))
        | {"per_image_miou": state.mean("image_miou", state.total("scored_images"))},
        counts={
            "images": state.total("images"),
            "pixels": int(true.sum()),
            "ignored": state.total("ignored"),
        },
        per_class=[{"id": index, "name": name(index), **row} for index, row in enumerate(to_rows(columns))],
        tables={
            "confusions": most_confused(*cells, name),
            "worst_images": [{"id": row["id"], "miou": row["miou"]} for row in to_rows(state.rows("worst"))],
        },
        headline=Headline("miou", "iou"),
    )
    result.doubt(*_doubts(spec, counts, state.total("ignored"), renumbering(*cells, name, "pixels")))
    return result


def _doubts(spec: Spec, counts: Array, ignored: int, renumbered: str) -> Iterator[Doubt]:
    settings, (correct, predicted, true) = spec.settings, counts.T
    if renumbered or (true.any() and not correct.any()):
        message = renumbered if correct.any() else "No pixel matches its label."
        advice = (
            "See --label-map, --prediction-map and --reduce-zero-label, or with --preset, --prediction-ids."
        )
        yield doubt("class-order", f"{message} {advice}", "--prediction-map OLD=NEW")
    as_stored = settings["label_ids"] != "dataset" and not settings["reduce_zero_label"]
    if as_stored and settings["ignore_index"] == 255 and ignored and not true[1:].any():
        message = (
            "The labels hold only 0 and an ignored 255, so no gate passes. If 255 is the object, pass "
            "--label-map 255=1; if it is void, --ignore-index 255."
        )
        yield doubt("ignored-255", message, "--label-map 255=1 --prediction-map 255=1")
    if settings["ignore_index"] == 255 and predicted.sum() < true.sum() and not predicted[1:].any():
        message = "The predictions hold only 0 and an ignored 255. If 255 is the object, pass --prediction-map 255=1."
        yield doubt("predicted-255", message, "--prediction-map 255=1")
    from_low_ids = true.any() and ignored and not true[_CITYSCAPES_LOW:].any()
    if settings["preset"] == "cityscapes" and settings["label_ids"] == "dataset" and from_low_ids:
        message = "No scored label is above 18. If the labels are train ids, pass --label-ids train."
        yield doubt("class-order", message, "--label-ids train")


def statistic(spec: Spec, summaries: Columns) -> Statistic:
    ids, cell = np.unique(summaries["class"].values, return_inverse=True)
    image, means = summaries["class"].owners(), summaries["miou"]
    sums = [weighted_sums(image, cell, counts, len(ids)) for counts in summaries["counts"].values.T]

    def metrics(weights: Array) -> dict[str, Array]:
        correct, predicted, true = (weighted(weights) for weighted in sums)
        image_mean = ratio(weights @ np.nan_to_num(means), weights @ ~np.isnan(means))
        return _metrics(correct, predicted, true, spec.settings["num_classes"]) | {
            "per_image_miou": image_mean
        }

    return metrics
