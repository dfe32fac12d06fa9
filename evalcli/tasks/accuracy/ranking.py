"""Figures that rank the scores, and so keep them all: AUROC, average precision and the curves."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalcli.columns import Column, Columns, flat, is_list
from evalcli.doubts import doubt
from evalcli.errors import InputError, examples
from evalcli.ragged import Array, Ragged
from evalcli.result import Headline, Result, Row
from evalcli.samples import Spec
from evalcli.state import Kept, State
from evalcli.stats.counts import defined, mean_where, ratio
from evalcli.stats.ranking import Curve, Reweighted, Sorted, delong_terms
from evalcli.tasks.accuracy import thresholds
from evalcli.tasks.accuracy.classes import asked_for, other_class, positive_class
from evalcli.tasks.task import CLASS_FIGURES, Statistic

AREAS = ("auroc", "average_precision")
CURVES = 200  # classes at most: those with the lowest average precision
_PART_ROWS = 256  # smaller parts of a state cost more in calls than joining them does
_SIDES = ("positives", "negatives")


def _tokens(spec: Spec, samples: Columns) -> Columns:
    """The `scores`, `label` and any `weight` of each row or token."""
    tokens: Columns = {name: samples[name] for name in ("scores", "label", "weight") if name in samples}
    return tokens if "multi_label" in spec.settings else {name: flat(own) for name, own in tokens.items()}


def _positives(spec: Spec, tokens: Columns) -> Array:
    """A flag for each score."""
    labels, flags = tokens["label"], np.zeros(tokens["scores"].shape, bool)
    if isinstance(labels, Ragged):
        flags[labels.owners(), labels.values] = True
    elif (positive := positive_class(spec)) is not None:
        np.equal(labels, positive, out=flags[:, 0])
    else:
        flags[np.arange(len(labels)), labels] = True
    return flags


def tally(spec: Spec, samples: Columns) -> State:
    """It keeps copies: a view would hold on to all that was read with it."""
    tokens = _tokens(spec, samples)
    columns: Columns = {name: tokens[name] for name in ("scores", "weight") if name in tokens}
    if positive_class(spec) is None:
        labels, narrow = tokens["label"], np.min_scalar_type(spec.facts["classes"])
        kept = labels.with_values(labels.values.astype(narrow)) if is_list(labels) else labels.astype(narrow)
        return State({"scores": Kept({name: own.copy() for name, own in columns.items()} | {"label": kept})})
    flags = _positives(spec, tokens)[:, 0]
    sides = (
        {name: own.ravel().take(rows) for name, own in columns.items()}
        for rows in map(np.flatnonzero, (flags, ~flags))
    )
    return State(dict(zip(_SIDES, map(Kept, sides), strict=True)))


def report(result: Result, spec: Spec, state: State) -> None:
    """Its metrics go first."""
    others, result.metrics = result.metrics, {}
    positive = positive_class(spec)
    curves = _one_vs_rest(result, spec, state) if positive is None else _binary(result, spec, state, positive)
    result.metrics |= others
    if "auc" not in spec.settings:
        return
    result.headline = Headline("auroc", result.headline.per_class if positive is not None else "auroc")
    ranked = sorted(curves, key=lambda index: result.per_class[index]["average_precision"])
    for table, keys in (("roc_curves", ("fpr", "tpr")), ("pr_curves", ("recall", "precision"))):
        rows = ((result.per_class[index], curves[index]) for index in sorted(ranked[:CURVES]))
        result.tables[table] = [
            {"id": row["id"], "name": row["name"]} | {key: own[key].round(6).tolist() for key in keys}
            for row, own in rows
        ]
    _say_undefined(result, result.per_class if positive is None else [result.per_class[positive]])


def _fast(scores: Array) -> Array:
    return scores.astype(np.float32) if scores.dtype == np.float16 else scores


def _binary(result: Result, spec: Spec, state: State, positive: int) -> dict[int, Columns]:
    empty = {"scores": np.zeros(0)} | ({"weight": np.zeros(0)} if "weights" in spec.settings else {})
    sides = [state.rows(name) or empty for name in _SIDES]
    precision = np.result_type(*[side["scores"] for side in sides if len(side["scores"])] or [float])
    # Sorting in place does no harm to the state, whose rows have no order.
    curve = Curve(
        *(Sorted.of(_fast(own["scores"].astype(precision, copy=False)), own.get("weight")) for own in sides)
    )
    choice = thresholds.Thresholds(spec.settings, curve, precision)
    areas = defined(curve.areas(map(choice.see, map(curve.points, curve.corners()))))
    if "auc" in spec.settings:
        result.metrics |= areas
        for index, row in enumerate(result.per_class):
            row |= areas if index == positive else dict.fromkeys(areas)
    choice.report(result)
    if _lead(result, areas["auroc"], [result.per_class[positive]]) < -1:
        message = f"The AUROC is {areas['auroc']:.4f}: the other class tends to score higher."
        remedy = other_class(spec)
        result.doubt(doubt("class-order", f"{message} If the scores are its own, pass {remedy}.", remedy))
    return {} if areas["auroc"] is None else {positive: _drawn(curve, 128)}


def _curve(parts: Sequence[Columns], classes: slice) -> Curve:
    """Of some classes' scores, pooled. Each side is filled part by part, so that no score is held thrice."""
    precision, sides = np.result_type(np.float32, *{part["scores"].dtype for part in parts}), []
    flags = [part["flags"][:, classes] for part in parts]
    positives = sum(map(np.count_nonzero, flags))
    for wanted, size in ((True, positives), (False, sum(own.size for own in flags) - positives)):
        scores, start = np.empty(size, precision), 0
        weights = np.empty(size) if "weight" in parts[0] else None
        for part, own in zip(parts, flags, strict=True):
            chosen = part["scores"][:, classes][own == wanted]
            scores[start : (stop := start + len(chosen))] = chosen
            if weights is not None:
                weights[start:stop] = np.repeat(part["weight"], (own == wanted).sum(axis=1))
            start = stop
        sides.append(Sorted.of(scores, weights))
    return Curve(*sides)


def _each_class(parts: Sequence[Columns], count: int) -> Iterator[Curve]:
    """Many classes are gathered a few at a time, since one column alone is slow to pick from wide rows."""
    if (step := min(count // 16, 64)) < 2:
        yield from (_curve(parts, slice(index, index + 1)) for index in range(count))
        return
    block = {"weight": np.concatenate([part["weight"] for part in parts])} if "weight" in parts[0] else {}
    for start in range(0, count, step):
        for name in ("scores", "flags"):
            block[name] = np.asfortranarray(
                np.concatenate([part[name][:, start : start + step] for part in parts])
            )
        yield from (_curve([block], slice(index, index + 1)) for index in range(block["flags"].shape[1]))


def _one_vs_rest(result: Result, spec: Spec, state: State) -> dict[int, Columns]:
    count, curves = len(result.per_class), {}
    kept = state.tallies.get("scores") or Kept({"scores": np.zeros((0, count)), "label": np.zeros(0, int)})
    parts = kept.parts()
    if sum(len(part["scores"]) for part in parts) < _PART_ROWS * len(parts):
        parts = [kept.rows()]
    parts = [part | {"flags": _positives(spec, part)} for part in parts]
    areas, positives = {name: np.empty(count) for name in AREAS}, np.empty(count)
    for index, (row, curve) in enumerate(zip(result.per_class, _each_class(parts, count), strict=True)):
        own, positives[index] = curve.areas(map(curve.points, curve.corners())), curve.positives.total[0]
        for name in AREAS:
            areas[name][index] = own[name]
        row |= defined(own)
        if row["auroc"] is not None:
            curves[index] = _drawn(curve, 32)
    del curve  # its memory is needed
    pooled = _curve(parts, slice(None))
    result.metrics |= defined(_means(areas, positives, pooled.areas(map(pooled.points, pooled.corners()))))
    return curves


def _means(areas: dict[str, Array], positives: Array, micro: dict[str, Array]) -> dict[str, Array]:
    """Over the last axis: the classes that have the figure."""
    means = {name: mean_where(own, ~np.isnan(own)) for name, own in areas.items()}
    for name, own in areas.items():
        weights = np.where(np.isnan(own), 0, positives)
        means[f"micro_{name}"] = micro[name]
        means[f"weighted_{name}"] = ratio((np.nan_to_num(own) * weights).sum(-1), weights.sum(-1))
    return means


def _drawn(curve: Curve, steps: int) -> Columns:
    """Points of the exact curves, spread over both sides, and over the highest negatives."""
    shares = np.linspace(0, 1, steps)
    highest = 1 - np.geomspace(1 / len(curve.negatives.scores), 1, steps // 2)
    picks = zip(curve, (shares, np.append(shares, highest)), strict=True)
    scores = [side.scores[np.rint(own * (len(side.scores) - 1)).astype(int)] for side, own in picks]
    points = curve.points(curve.cut(np.unique(np.concatenate(scores))[::-1]))
    tp, fp = (own[points.tp + points.fp > 0] for own in (points.tp, points.fp))
    recall, rates = tp / curve.positives.total, fp / curve.negatives.total
    return {
        "fpr": np.append(0, rates),
        "tpr": np.append(0, recall),
        "recall": recall,
        "precision": tp / (tp + fp),
    }


def _say_undefined(result: Result, rows: list[Row]) -> None:
    undefined = [row for row in rows if row["auroc"] is None]
    for side, figures in (("positives", "auroc and average_precision are"), ("negatives", "auroc is")):
        names = [
            row["name"] for row in undefined if (row["average_precision"] is None) == (side == "positives")
        ]
        means = f" for {len(names):,} of {len(rows):,} classes, which are left out of the means"
        message = f"There are no {side} of {examples(names)}, so {figures} undefined"
        result.warnings += [f"{message}{means * (len(rows) > 1)}."] if names else []


def _lead(result: Result, auroc: float | None, rows: list[Row]) -> float:
    """How far an AUROC is above a half, in units of what chance could give."""
    total = result.counts["total"]
    variances = [
        (total + 1) / (12 * row["support"] * (total - row["support"]))
        for row in rows
        if 0 < row["support"] < total
    ]
    if auroc is None or not variances:
        return 0.0
    return (auroc - 0.5) / max(0.025, 3 * float(np.sqrt(sum(variances))) / len(variances))


def is_chance(result: Result) -> bool:
    return (
        _lead(result, result.metrics["auroc"], [row for row in result.per_class if row["auroc"] is not None])
        <= 1
    )


def error_terms(spec: Spec, summaries: Columns) -> dict[str, Array]:
    """DeLong's, for unweighted rows. A mean's are the mean of its classes', if each has them."""
    tokens, positive = _tokens(spec, summaries), positive_class(spec)
    if "auc" not in spec.settings or "weight" in tokens or is_list(summaries["scores"]):
        return {}
    scores, flags = tokens["scores"], _positives(spec, tokens)
    asked = {own: name for name, (key, own) in spec.facts.get(CLASS_FIGURES, {}).items() if key == "auroc"}
    counted = np.flatnonzero(flags.any(axis=0) & ~flags.all(axis=0))
    found, total, complete = {}, np.zeros(len(scores)), len(counted) > 0
    for index in counted.tolist():
        if (terms := delong_terms(_fast(scores[:, index].copy()), flags[:, index])) is None:
            complete = False
            continue
        total += terms
        if name := asked.get(index if positive is None else positive):
            found[name] = terms
    return found | ({"auroc": total / len(counted)} if complete else {})


def mixable(first: Column, second: Column, renumbered: Array, count: int) -> tuple[Column, Column]:
    """Two models' scores as ranks, which have one scale. The second's classes are `renumbered`."""
    ours, theirs = flat(first), flat(second)
    if ours.shape != theirs.shape or ours.shape[1] not in (1, count):
        raise InputError(
            "The two models do not have scores for the same classes, so their ranks cannot be compared."
        )
    ranks = _ranks(ours), _ranks(theirs[:, np.argsort(renumbered)] if ours.shape[1] > 1 else theirs)
    return (first.with_values(ranks[0]), second.with_values(ranks[1])) if is_list(first) else ranks


def _ranks(scores: Array) -> Array:
    _, codes, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[codes].reshape(scores.shape))


def statistic(spec: Spec, summaries: Columns) -> Statistic:
    tokens, positive = _tokens(spec, summaries), positive_class(spec)
    scores, flags = _fast(tokens["scores"]), _positives(spec, tokens)
    sample = summaries["scores"].owners() if is_list(summaries["scores"]) else slice(None)
    ids = np.arange(scores.shape[1]) if positive is None else np.array([positive])
    pooled = Reweighted(scores, flags)
    classes = [Reweighted(scores[:, [index]], flags[:, [index]]) for index in ids] if positive is None else []

    def blocks(ranked: Reweighted, weights: Array) -> Iterator[dict[str, Array]]:
        for curve, corners in ranked.weighed(weights):
            chosen = {} if positive is None else thresholds.resampled(spec.settings, curve, corners)
            yield curve.areas(corners) | chosen | {"positives": curve.positives.total[:, 0]}

    def figures(ranked: Reweighted, weights: Array) -> dict[str, Array]:
        parts = list(blocks(ranked, weights))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def metrics(draws: Array) -> dict[str, Array]:
        weights = draws[:, sample] * tokens.get("weight", 1)
        whole = figures(pooled, weights)
        each = [figures(ranked, weights) for ranked in classes] or [whole]
        areas = {name: np.column_stack([own[name] for own in each]) for name in (*AREAS, "positives")}
        positives = areas.pop("positives")
        return (_means(areas, positives, whole) if classes else whole) | asked_for(spec, ids, areas)

    return metrics
