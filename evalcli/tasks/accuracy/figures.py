"""Accuracy's state, and the figures that come from it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from evalcli.columns import Columns, flat, is_list, take, to_rows
from evalcli.doubts import doubt
from evalcli.ragged import Array
from evalcli.result import Doubt, Headline, Result
from evalcli.samples import Spec
from evalcli.state import Counts, Keyed, Lowest, State, Total
from evalcli.stats.counts import defined, mean_where, precision_recall_f1, ratio, weighted_sums
from evalcli.tasks.accuracy import calibration
from evalcli.tasks.confusions import class_name, most_confused, renumbering
from evalcli.tasks.task import Statistic

WORST = 20
_DENSE_CLASSES = 128


def tally(spec: Spec, samples: Columns) -> State:
    tokens = {name: flat(column) for name, column in samples.items()}
    ranks, top_k = tokens["rank"], spec.settings["top_k"]
    state = State({"correct": Counts(np.array([np.count_nonzero(ranks < k) for k in top_k]))})
    state.add("tied", Total(int(np.count_nonzero(tokens["tied"]))))
    state.add("by ties", Total(int(np.count_nonzero(tokens["level"] & (ranks < top_k[-1])))))
    state.add("pairs", _count_pairs(tokens["label"], tokens["top"]))
    if "margin" in samples:
        wrong = take(samples, np.flatnonzero(samples["rank"] > 0))
        state.add("worst", Lowest({name: wrong[name] for name in ("margin", "id", "label", "top")}, WORST))
    if "bins" in spec.settings:
        state.update(calibration.tally(tokens, spec.settings["bins"]))
    return state


def _count_pairs(labels: Array, predictions: Array) -> Keyed:
    """By the label in the high 32 bits, and the prediction in the low."""
    side = int(max(labels.max(initial=0), predictions.max(initial=0))) + 1
    if side <= _DENSE_CLASSES:
        counts = np.bincount(labels * side + predictions)
        cells = np.flatnonzero(counts)
        counts = counts[cells]
    else:
        cells, counts = np.unique(labels * side + predictions, return_counts=True)
    return Keyed((cells // side).astype(np.int64) << 32 | cells % side, counts)


def _means(correct: Array, predicted: Array, support: Array) -> dict[str, Array]:
    """Over the last axis: the classes."""
    figures = precision_recall_f1(correct, predicted, support)
    return {
        **{f"macro_{name}": mean_where(values, predicted + support > 0) for name, values in figures.items()},
        "weighted_f1": ratio((figures["f1"] * support).sum(-1), support.sum(-1)),
        "balanced_accuracy": mean_where(figures["recall"], support > 0),
    }


def report(spec: Spec, state: State) -> Result:
    keys, counts = state.keyed("pairs")
    labels, predictions = keys >> 32, keys & 0xFFFFFFFF
    count, top_k, total = spec.facts["classes"], spec.settings["top_k"], int(counts.sum())
    ids = np.arange(count) if count else np.flatnonzero(np.bincount(np.concatenate([labels, predictions])))
    right = counts * (labels == predictions)
    correct, predicted, support = (
        np.bincount(np.searchsorted(ids, classes), weights, len(ids)).astype(np.int64)
        for classes, weights in ((labels, right), (predictions, counts), (labels, counts))
    )
    hits = dict(zip(top_k, state.counts("correct", len(top_k)).tolist(), strict=True))
    name = partial(class_name, spec.classes)
    figures = precision_recall_f1(correct, predicted, support)
    rows = to_rows({"id": ids, "support": support, "predicted": predicted, "correct": correct, **figures})
    for row in rows:
        row |= {} if row["support"] or row["predicted"] else dict.fromkeys(figures)
    shares = {f"top{k}": ratio(hit, total) for k, hit in hits.items()}
    correct_at = {f"correct_top{k}": hit for k, hit in hits.items()}
    result = Result(
        metrics=defined(shares | _means(correct, predicted, support)),
        counts={"total": total, **correct_at, "tied": state.total("tied")},
        per_class=[{"id": row["id"], "name": name(row["id"])} | row for row in rows],
        tables={"confusions": most_confused(labels, predictions, counts, name)},
        headline=Headline(f"top{top_k[0]}", "recall"),
    )
    result.doubt(*_doubts(spec, state, labels, predictions, counts))
    for row in to_rows(state.rows("worst")):
        named = {"id": row["id"], "label": name(row["label"]), "prediction": name(row["top"])}
        result.tables.setdefault("worst_samples", []).append(named | {"margin": -row["margin"]})
    if "bins" in spec.settings:
        calibration.report(result, state, spec.settings["bins"], "score_type" in spec.settings)
    return result


def _doubts(spec: Spec, state: State, labels: Array, predictions: Array, counts: Array) -> Iterator[Doubt]:
    total, last = int(counts.sum()), labels.max(initial=0)
    message = renumbering(labels, predictions, counts, partial(class_name, spec.classes), "rows")
    if message and 2 * state.total("tied") <= total:  # ties put a dead model's answers in one class
        advice = "Check the order of the score columns or of --classes, and whether both sides count from 0."
        other = f"--positive-class {1 - spec.settings.get('positive_class', 1)}"
        remedy = other if "decision_threshold" in spec.settings else "--classes FILE"
        yield doubt("class-order", f"{message} {advice}", remedy)
    if not spec.facts["classes"] and 2 * counts[predictions > last + bool(message)].sum() > total:
        highest = predictions.max()
        message = f"Most predictions were read as class ids up to {highest}, but no label is above {last}."
        message += " If they are scores, such as percentages, pass --decision-threshold."
        yield doubt("unknown-classes", message, f"--decision-threshold {50 if highest <= 100 else 'X'}")
    if 100 * (by_ties := state.total("by ties")) > total:
        message = f"In {by_ties:,} of {total:,} rows all scores are equal, and only the tie rule makes them"
        message += " right. To count them as wrong, pass --ties pessimistic."
        yield doubt("equal-scores", message, "--ties pessimistic")


def is_chance(result: Result) -> bool:
    """Whether the predictions agree with the labels hardly more than they would in any other order."""
    total = max(result.counts["total"], 1)
    right = sum(row["correct"] for row in result.per_class) / total
    chance = sum(row["support"] * row["predicted"] for row in result.per_class) / total**2
    return bool(right - chance <= max(0.05 * (1 - chance), 3 * (chance * (1 - chance) / total) ** 0.5))


def statistic(spec: Spec, summaries: Columns) -> Statistic:
    tokens = {name: flat(column) for name, column in summaries.items()}
    ranks = summaries["rank"]
    sample = ranks.owners() if is_list(ranks) else np.arange(len(ranks))
    ids, codes = np.unique([tokens["label"], tokens["top"]], return_inverse=True)
    (labels, top), ones, top_k = codes.reshape(2, -1), np.ones(len(sample)), spec.settings["top_k"]
    by_class = [
        weighted_sums(sample, classes, counts, len(ids))
        for classes, counts in ((labels, labels == top), (top, ones), (labels, ones))
    ]
    by_k = weighted_sums(sample, np.searchsorted(top_k, tokens["rank"], side="right"), ones, len(top_k) + 1)
    bins = spec.settings.get("bins")
    calibrated = calibration.statistic(tokens, sample, bins) if bins else None

    def metrics(weights: Array) -> dict[str, Array]:
        hits = by_k(weights).cumsum(axis=1)
        total = hits[:, -1]
        return {
            **{f"top{k}": ratio(hits[:, index], total) for index, k in enumerate(top_k)},
            **_means(*(sums(weights) for sums in by_class)),
            **(calibrated(weights, total) if calibrated else {}),
        }

    return metrics
