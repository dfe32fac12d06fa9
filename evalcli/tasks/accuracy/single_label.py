"""One label a row: the state, and the figures that come from it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from evalcli import limits
from evalcli.columns import Columns, flat, is_list, take, to_rows
from evalcli.doubts import doubt
from evalcli.ragged import Array
from evalcli.result import Doubt, Headline, Result
from evalcli.samples import Spec
from evalcli.state import Counts, Lowest, State, Total
from evalcli.stats.agreement import agreement
from evalcli.stats.counts import defined, mean_where, precision_recall_f1, ratio, weighted_sums
from evalcli.stats.fixed_point import read_sums, sums_by_key
from evalcli.tasks.accuracy.classes import WORST, Sums, class_rows, other_class, positive_class
from evalcli.tasks.confusions import class_name, count_pairs, most_confused, renumbering
from evalcli.tasks.task import CLASS_FIGURES, Statistic


def tally(spec: Spec, samples: Columns) -> State:
    tokens = {name: flat(column) for name, column in samples.items()}
    ranks, top_k = tokens["rank"], spec.settings["top_k"]
    state = State({"correct": Counts(np.array([np.count_nonzero(ranks < k) for k in top_k]))})
    state.add("tied", Total(int(np.count_nonzero(tokens["tied"]))))
    state.add("by ties", Total(int(np.count_nonzero(tokens["level"] & (ranks < top_k[-1])))))
    state.add("pairs", count_pairs(tokens["label"], tokens["top"]))
    if is_list(samples["rank"]):
        state.add("sequences", Total(len(samples["rank"])))
    if "weight" in tokens:
        state.add("pair weights", sums_by_key(_cells(spec, tokens["label"], tokens["top"]), tokens["weight"]))
        state.add("rank weights", sums_by_key(np.searchsorted(top_k, ranks, side="right"), tokens["weight"]))
    if "margin" in samples:
        wrong = take(samples, np.flatnonzero(samples["rank"] > 0))
        state.add("worst", Lowest({name: wrong[name] for name in ("margin", "id", "label", "top")}, WORST))
    if "bins" in spec.settings:
        from evalcli.tasks.accuracy import calibration

        state.update(calibration.tally(tokens, spec.settings["bins"]))
    return state


def _cells(spec: Spec, labels: Array, predictions: Array) -> Array:
    return np.asarray(labels * (spec.facts["classes"] or limits.CLASSES) + predictions)


def metrics_of(
    spec: Spec, ids: Array, sums: Sums, occurring: Array, squared_error: Array
) -> dict[str, Array]:
    """All but top-k. With one score a row, the `ids` are 0 and 1."""
    recalls, metrics = ratio(sums.correct, sums.support), {}
    if (positive := positive_class(spec)) is not None:
        figures = precision_recall_f1(*sums)
        metrics = {
            "precision": figures["precision"][..., positive],
            "recall": recalls[..., positive],
            "specificity": recalls[..., 1 - positive],
            "f1": figures["f1"][..., positive],
        }
        metrics = {name: np.where(sums.support.any(-1), own, np.nan) for name, own in metrics.items()}
    return {
        **metrics,
        **sums.means(occurring & sums.support.any(-1, keepdims=True)),
        "balanced_accuracy": mean_where(recalls, sums.support > 0),
        **agreement(ids, *sums, squared_error),
        "majority_top1": ratio(sums.support.max(-1, initial=0), sums.support.sum(-1)),
    }


def _margins(ids: Array, labels: Array, predictions: Array, amounts: Array) -> Sums:
    sides = (labels, amounts * (labels == predictions)), (predictions, amounts), (labels, amounts)
    sums = (np.bincount(np.searchsorted(ids, classes), own, len(ids)) for classes, own in sides)
    return Sums(*(each.astype(amounts.dtype) for each in sums))


def report(spec: Spec, state: State) -> Result:
    keys, counts = state.keyed("pairs")
    labels, predictions = keys >> 32, keys & 0xFFFFFFFF
    count, top_k, total = spec.facts["classes"], spec.settings["top_k"], int(counts.sum())
    ids = np.arange(count) if count else np.flatnonzero(np.bincount(np.concatenate([labels, predictions])))
    rows, hits = _margins(ids, labels, predictions, counts), state.counts("correct", len(top_k))
    result = Result(headline=Headline(f"top{top_k[0]}", "recall"))
    correct_at = [f"correct_top{k}" for k in top_k]
    result.counts = {
        "total": total,
        **dict(zip(correct_at, hits.tolist(), strict=True)),
        "tied": state.total("tied"),
    }
    weights, sums, shares = None, None, ratio(hits, total)
    if "weights" in spec.settings:
        weights = read_sums(state, "pair weights", _cells(spec, labels, predictions))
        running = read_sums(state, "rank weights", np.arange(len(top_k) + 1)).cumsum()
        sums, shares = _margins(ids, labels, predictions, weights), ratio(running[:-1], running[-1])
        named = zip(["total", *correct_at], np.roll(running, 1).tolist(), strict=True)
        result.tables["weights"] = [{f"{name}_weight": weight for name, weight in named}]
    squared_error = (
        (counts if weights is None else weights) * (labels - predictions).astype(float) ** 2
    ).sum()
    result.metrics = defined(
        {f"top{k}": share for k, share in zip(top_k, shares, strict=True)}
        | metrics_of(spec, ids, sums or rows, rows.occurring, squared_error)
    )
    name = partial(class_name, spec.classes)
    result.per_class = class_rows(spec, ids, rows, sums)
    result.tables["confusions"] = most_confused(labels, predictions, counts, name)
    if weights is not None:
        for row in result.tables["confusions"]:
            row["weight"] = float(weights[np.searchsorted(keys, row["label"] << 32 | row["prediction"])])
    if (positive := positive_class(spec)) is not None or "auc" in spec.settings:
        # So that a baseline of another class, or of all, is refused.
        result.settings["positive_class"] = positive
    result.doubt(*_doubts(spec, state, labels, predictions, counts))
    for row in to_rows(state.rows("worst")):
        sides = {"id": row["id"], "label": name(row["label"]), "prediction": name(row["top"])}
        result.tables.setdefault("worst_samples", []).append(sides | {"margin": -row["margin"]})
    if "bins" in spec.settings:
        from evalcli.tasks.accuracy import calibration

        calibration.report(result, state, spec.settings)
    return result


def _doubts(spec: Spec, state: State, labels: Array, predictions: Array, counts: Array) -> Iterator[Doubt]:
    total, last = int(counts.sum()), labels.max(initial=0)
    message = renumbering(labels, predictions, counts, partial(class_name, spec.classes), "rows")
    ranked = "positives" in state.tallies  # then the AUROC tells, whatever the threshold
    alive = 2 * state.total("tied") <= total  # ties put a dead model's answers in one class
    if message and alive and not ranked:
        advice = "Check the order of the score columns or of --classes, and whether both sides count from 0."
        remedy = "--classes FILE" if positive_class(spec) is None else other_class(spec)
        yield doubt("class-order", f"{message} {advice}", remedy)
    if not spec.facts["classes"] and 2 * counts[predictions > last + bool(message)].sum() > total:
        highest = predictions.max()
        message = f"Most predictions were read as class ids up to {highest}, but no label is above {last}."
        message += " If they are scores, such as percentages, pass --decision-threshold."
        yield doubt("unknown-classes", message, f"--decision-threshold {50 if highest <= 100 else 'X'}")
    if 100 * (by_ties := state.total("by ties")) > total:
        tie = "all scores are equal" if positive_class(spec) is None else "the score equals the threshold"
        message = f"In {by_ties:,} of {total:,} rows {tie}, and only the tie rule makes them right."
        message += " To count them as wrong, pass --ties pessimistic."
        yield doubt("equal-scores", message, "--ties pessimistic")


def has_weight(state: State) -> bool:
    return bool(state.keyed("rank weights")[1].any())


def is_chance(result: Result) -> bool:
    """Whether the predictions agree with the labels hardly more than they would in any other order."""
    total = max(result.counts["total"], 1)
    right = sum(row["correct"] for row in result.per_class) / total
    chance = sum(row["support"] * row["predicted"] for row in result.per_class) / total**2
    return bool(right - chance <= max(0.05 * (1 - chance), 3 * (chance * (1 - chance) / total) ** 0.5))


def proportions(spec: Spec, result: Result) -> dict[str, tuple[int, int]]:
    counts, found = result.counts, {}
    if (positive := positive_class(spec)) is not None:
        own, other = result.per_class[positive], result.per_class[1 - positive]
        found = {
            "precision": (own["correct"], own["predicted"]),
            "recall": (own["correct"], own["support"]),
            "specificity": (other["correct"], other["support"]),
        }
    return found | {f"top{k}": (counts[f"correct_top{k}"], counts["total"]) for k in spec.settings["top_k"]}


def hits(spec: Spec, summaries: Columns) -> dict[str, Array]:
    ranks, labels, top = (flat(summaries[name]) for name in ("rank", "label", "top"))
    recalls = {name: own for name, (key, own) in spec.facts.get(CLASS_FIGURES, {}).items() if key == "recall"}
    if (positive := positive_class(spec)) is not None:
        recalls |= {"recall": positive, "specificity": 1 - positive}
    found = {name: top[labels == class_id] == class_id for name, class_id in recalls.items()}
    return found | {f"top{k}": ranks < k for k in spec.settings["top_k"]}


def sample_scores(spec: Spec, summaries: Columns) -> Array:
    ranks = summaries["rank"]
    right: Array = flat(ranks) < spec.settings["top_k"][0]
    return ranks.sums(right) / np.maximum(ranks.lengths, 1) if is_list(ranks) else right.astype(float)


def to_resample(state: State, summaries: Columns) -> tuple[Columns, Array | None]:
    """Where not every row has a summary, the cells of the confusion matrix stand for them."""
    keys, counts = state.keyed("pairs")
    if not len(keys):
        return {}, None
    if summaries and len(flat(summaries["label"])) == counts.sum():
        return summaries, None
    if state.total("sequences"):  # tokens are not independent
        return {}, counts
    return {"label": keys >> 32, "top": keys & 0xFFFFFFFF}, counts


def statistic(spec: Spec, summaries: Columns) -> Statistic:
    from evalcli.tasks.accuracy import calibration

    tokens = {name: flat(column) for name, column in summaries.items()}
    rows, labels, top = summaries["label"], tokens["label"], tokens["top"]
    sample, ones = rows.owners() if is_list(rows) else np.arange(len(rows)), np.ones(len(labels))
    ids, weight = np.union1d(np.union1d(labels, top), [0, 1]), tokens.get("weight", ones)
    true, predicted = np.searchsorted(ids, labels), np.searchsorted(ids, top)
    by_class = [
        weighted_sums(sample, classes, amounts, len(ids))
        for classes, amounts in ((true, weight * (labels == top)), (predicted, weight), (true, weight))
    ]
    weightless = np.flatnonzero(weight == 0)  # their classes still count in a macro mean
    unseen = [
        weighted_sums(sample[weightless], own[weightless], ones[weightless], len(ids))
        for own in (true, predicted)
    ]
    squared_errors = weighted_sums(
        sample, np.zeros_like(sample), weight * (labels - top).astype(float) ** 2, 1
    )
    top_k = spec.settings["top_k"] if "rank" in tokens else []
    by_k = weighted_sums(
        sample, np.searchsorted(top_k, tokens.get("rank", top), side="right"), weight, len(top_k) + 1
    )
    calibrated = (
        calibration.statistic(tokens, sample, spec.settings["bins"]) if "confidence" in tokens else None
    )

    def metrics(weights: Array) -> dict[str, Array]:
        running, sums = by_k(weights).cumsum(axis=1), Sums(*(each(weights) for each in by_class))
        occurring = sums.occurring | (unseen[0](weights) + unseen[1](weights) > 0)
        return {
            **{f"top{k}": ratio(running[:, index], running[:, -1]) for index, k in enumerate(top_k)},
            **metrics_of(spec, ids, sums, occurring, squared_errors(weights)[:, 0]),
            **sums.asked_for(spec, ids),
            **(calibrated(weights, running[:, -1]) if calibrated else {}),
        }

    return metrics
