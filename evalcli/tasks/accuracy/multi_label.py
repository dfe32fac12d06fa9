"""Any number of labels a row: the state, and the figures that come from it."""

from collections.abc import Iterator

import numpy as np

from evalcli.columns import Columns, to_rows
from evalcli.doubts import doubt
from evalcli.errors import examples
from evalcli.ragged import Array, Ragged, flagged, ranges
from evalcli.result import Doubt, Headline, Result
from evalcli.samples import LabelSets, Spec
from evalcli.state import Keyed, Lowest, State, Total
from evalcli.stats.counts import defined, precision_recall_f1, ratio, weighted_sums
from evalcli.stats.fixed_point import read_sums, sums_by_key
from evalcli.tasks.accuracy.classes import WORST, Sums, class_rows
from evalcli.tasks.confusions import class_name, count_pairs
from evalcli.tasks.task import CLASS_FIGURES, Statistic

SETS = ("correct", "predicted", "label")  # the columns of class ids, in the order of `Sums`
_MOST_PAIRS = 256
_OF_ROWS = ("total", "exact", "f1")


def observe(spec: Spec, batch: LabelSets) -> Columns:
    predicted, labels, columns = batch.predictions, batch.labels, {}
    if not isinstance(predicted, Ragged):
        with np.errstate(over="ignore"):  # in the scores' own precision
            thresholds = np.asarray(spec.settings["decision_threshold"]).astype(predicted.dtype)
        columns = {"scores": predicted} if "auc" in spec.settings else {}
        predicted = flagged(predicted > thresholds)
    columns |= {"id": batch.ids} if "id" in batch.carried else {}
    return columns | {
        "label": labels,
        "predicted": predicted,
        "correct": labels.where(among(labels, predicted)),
    }


def among(sets: Ragged, others: Ragged) -> Array:
    """Flags the classes of each row that `others` has in that row too."""
    mine, theirs = (each.owners() << 32 | each.values for each in (sets, others))
    return np.asarray(np.append(theirs, -1)[theirs.searchsorted(mine)] == mine)


def _of_rows(samples: Columns) -> list[Array]:
    """For each of _OF_ROWS, what each row adds."""
    correct, predicted, true = (samples[name].lengths for name in SETS)
    return [np.ones(len(true)), 2 * correct == predicted + true, ratio(2 * correct, predicted + true, 0)]


def tally(spec: Spec, samples: Columns) -> State:
    state, weight, of_rows = State(), samples.get("weight"), _of_rows(samples)
    state.add("total", Total(len(of_rows[0])))
    state.add("exact", Total(int(of_rows[1].sum())))
    for name, values in zip(_OF_ROWS, of_rows, strict=True):
        if weight is not None or name == "f1":
            state.add(f"{name} weight", Total.of_floats(values if weight is None else weight * values))
    for name in SETS:
        sets = samples[name]
        state.add(name, Keyed(*np.unique(sets.values, return_counts=True)))
        if weight is not None:
            state.add(f"{name} weights", sums_by_key(sets.values, np.repeat(weight, sets.lengths)))
    state.add("together", _together(samples["label"], samples["predicted"]))
    if "id" in samples:
        missed, extra = (
            samples[name].lengths - samples["correct"].lengths for name in ("label", "predicted")
        )
        wrong = np.flatnonzero(missed + extra)
        columns = {"order": -(missed + extra), "id": samples["id"], "missed": missed, "extra": extra}
        state.add("worst", Lowest({name: column[wrong] for name, column in columns.items()}, WORST))
    return state


def _together(labels: Ragged, predicted: Ragged) -> Keyed:
    """How often each label meets each predicted class, in rows that have not too many such pairs."""
    few = labels.lengths * predicted.lengths <= _MOST_PAIRS
    rows = labels.owners()
    partners = predicted.lengths[rows] * few[rows]
    return count_pairs(
        np.repeat(labels.values, partners), predicted.values[ranges(predicted.offsets[rows], partners)]
    )


def _renumbering(spec: Spec, state: State, rows: Sums, total: int) -> Iterator[Doubt]:
    """A doubt if labels go with other classes' predictions, and hardly with their own."""

    def correlation(both: Array, true: Array, predicted: Array) -> Array:
        a, b = rows.support[true] / total, rows.predicted[predicted] / total
        return ratio(both / total - a * b, np.sqrt(a * (1 - a) * b * (1 - b)), 0)

    keys, counts = state.keyed("together")
    true, predicted, ids = keys >> 32, keys & 0xFFFFFFFF, np.arange(len(rows.support))
    own = correlation(rows.correct, ids, ids).clip(0)
    lead = correlation(counts, true, predicted) - 2 * np.maximum(own[true], own[predicted])
    swaps = np.flatnonzero((lead > max(0.3, 4 / total**0.5)) & (counts >= 10))
    if min(len(set(true[swaps])), len(set(predicted[swaps]))) > 1:
        best = swaps[lead[swaps].argmax()]
        label, other = (class_name(spec.classes, int(side[best])) for side in (true, predicted))
        message = f"The predictions may number the classes differently: {label!r} is mostly predicted as"
        advice = "Check the order of the columns or of --classes, and whether both sides count from 0."
        yield doubt("class-order", f"{message} {other!r}. {advice}", "--classes FILE")


def _metrics(sums: Sums, total: Array, exact: Array, f1: Array) -> dict[str, Array]:
    pooled = Sums(*(each.sum(-1) for each in sums))
    mistakes = (sums.support - sums.correct + sums.predicted - sums.correct).sum(-1)
    means = sums.means(np.ones(sums.support.shape, bool))
    metrics = {
        **{f"micro_{name}": values for name, values in precision_recall_f1(*pooled).items()},
        **means | {"weighted_f1": np.nan_to_num(means["weighted_f1"])},
        "samples_f1": ratio(f1, total),
        "subset_accuracy": ratio(exact, total),
        "hamming_loss": ratio(mistakes, total * sums.support.shape[-1]),
    }
    return {name: np.where(total > 0, np.clip(values, 0, 1), np.nan) for name, values in metrics.items()}


def report(spec: Spec, state: State) -> Result:
    ids, total, exact = np.arange(spec.facts["classes"]), state.total("total"), state.total("exact")
    rows = Sums(*(np.bincount(*state.keyed(name), len(ids)).astype(np.int64) for name in SETS))
    result = Result(counts={"total": total, "correct_subsets": exact}, headline=Headline("micro_f1", "f1"))
    sums, of_rows = None, np.array([state.mean(f"{name} weight", 1) for name in _OF_ROWS])
    if "weights" in spec.settings:
        sums = Sums(*(read_sums(state, f"{name} weights", ids) for name in SETS))
        result.tables["weights"] = to_rows(
            {"total_weight": of_rows[:1], "correct_subsets_weight": of_rows[1:2]}
        )
    else:
        of_rows[:2] = total, exact
    result.metrics = defined(_metrics(sums or rows, *of_rows))
    result.per_class = class_rows(spec, ids, rows, sums)
    if worst := state.rows("worst"):
        result.tables["worst_samples"] = to_rows({name: worst[name] for name in ("id", "missed", "extra")})
    result.doubt(*_renumbering(spec, state, rows, total) if total else ())
    if total and not (rows.support.any() and rows.predicted.any()):
        result.warnings.append(f"No row has any {'predicted class' if rows.support.any() else 'label'}.")
    elif total and (absent := [row["name"] for row in result.per_class if row["f1"] is None]):
        fault = f"{len(absent):,} of {len(ids):,} classes are in no label or prediction: {examples(absent)}."
        result.warnings.append(f"{fault} They count as 0 in the macro means of precision, recall and F1.")
    return result


def has_weight(state: State) -> bool:
    return bool(state.mean("total weight", 1))


def is_chance(result: Result) -> bool:
    """Whether the predictions hit hardly more labels than they would in any other order."""
    rows = result.per_class
    chance = sum(row["support"] * row["predicted"] for row in rows) / max(result.counts["total"], 1)
    return bool(sum(row["correct"] for row in rows) <= 1.05 * chance + 3 * chance**0.5)


def proportions(spec: Spec, result: Result) -> dict[str, tuple[int, int]]:
    return {"subset_accuracy": (result.counts["correct_subsets"], result.counts["total"])}


def hits(spec: Spec, summaries: Columns) -> dict[str, Array]:
    labels, found = summaries["label"], {"subset_accuracy": _of_rows(summaries)[1]}
    hit = among(labels, summaries["predicted"])
    asked = spec.facts.get(CLASS_FIGURES, {}).items()
    return found | {name: hit[labels.values == own] for name, (key, own) in asked if key == "recall"}


def sample_scores(spec: Spec, summaries: Columns) -> Array:
    _, exact, f1 = _of_rows(summaries)
    return np.where(exact, 1, f1)


def statistic(spec: Spec, summaries: Columns) -> Statistic:
    ids, of_rows = np.arange(spec.facts["classes"]), np.column_stack(_of_rows(summaries))
    sets = (summaries[name] for name in SETS)
    by_class = [weighted_sums(own.owners(), own.values, np.ones(len(own.values)), len(ids)) for own in sets]

    def metrics(draws: Array) -> dict[str, Array]:
        weights = draws * summaries.get("weight", 1)
        sums = Sums(*(each(weights) for each in by_class))
        return _metrics(sums, *(weights @ of_rows).T) | sums.asked_for(spec, ids)

    return metrics
