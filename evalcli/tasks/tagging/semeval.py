"""SemEval 2013's scores for entities that are partly right, as nervaluate gives them on sorted spans."""

import numpy as np

from evalcli.columns import Columns, concat_column, sort_keys
from evalcli.kernels.entities import matching
from evalcli.kernels.groups import order_by
from evalcli.ragged import Array, Ragged
from evalcli.result import Result
from evalcli.state import Keyed, State
from evalcli.stats.counts import precision_recall_f1
from evalcli.tasks.tagging import entities
from evalcli.tasks.tagging.entities import SIDES, START, STOP
from evalcli.tasks.task import Statistic

# What a prediction comes to, as bits: among all the entities, and again among those of its type alone.
EXACT, OVERLAPS, RIGHT_TYPE, WRONG_TYPE = range(OUTCOMES := 4)
_BITS = (np.arange(1 << 2 * OUTCOMES)[:, None] >> np.arange(2 * OUTCOMES)) & 1


def observe(samples: Columns) -> Columns:
    """From the pairs of entities, the outcomes of each that has a prediction."""
    pairs: Ragged = samples["spans"]
    codes, names = concat_column([samples[f"{side}_type"].values for side in SIDES]).factorize()
    owners, sides = pairs.owners(), []
    for spans, kinds in zip(pairs.values.swapaxes(0, 1), np.split(sort_keys(names)[codes], 2), strict=True):
        rows = np.flatnonzero(spans[:, STOP])
        columns = spans[rows, START], spans[rows, STOP], kinds[rows]
        order = order_by(owners[rows], *columns)
        sides.append(Ragged.from_lengths(np.stack(columns, axis=1)[order], pairs.sums(spans[:, STOP] > 0)))
    (gold, predicted), outcomes = sides, np.zeros(len(rows), np.uint8)
    truth = np.vstack([gold.values, np.full(3, -1)])
    for within_type in (False, True):
        by_bounds, by_type = (
            matching.match(gold, predicted, rule, within_type)
            for rule in (matching.PREFER_BOUNDS, matching.PREFER_TYPE)
        )
        exact = (truth[by_bounds, START] == predicted.values[:, START]) & (
            truth[by_bounds, STOP] == predicted.values[:, STOP]
        )
        right = truth[by_type, 2] == predicted.values[:, 2]
        for bit, flags in enumerate([exact, (by_bounds >= 0) & ~exact, right, (by_type >= 0) & ~right]):
            outcomes |= flags.view(np.uint8) << np.uint8(bit + OUTCOMES * within_type)
    marks = np.zeros(len(pairs.values), np.uint8)
    marks[rows[order]] = outcomes
    return {"partial": pairs.with_values(marks)}


def tally(samples: Columns) -> Keyed:
    return entities.by_type(
        samples["predicted_type"].values.factorize(), samples["partial"].values, len(_BITS), _BITS
    )


def _figures(outcomes: Array, predicted: Array, gold: Array) -> dict[str, dict[str, Array]]:
    """From counts (..., OUTCOMES). An overlap counts half."""
    exact, overlaps, right = (outcomes[..., bit] for bit in (EXACT, OVERLAPS, RIGHT_TYPE))
    credits = {"partial": exact + overlaps / 2, "boundary": exact, "type": right}
    return {name: precision_recall_f1(credit, predicted, gold) for name, credit in credits.items()}


def report(state: State, result: Result) -> None:
    names, counts = state.keyed("partial", 2 * OUTCOMES)
    total = counts[:, :OUTCOMES].sum(axis=0)
    gold, predicted = (np.array(result.counts[side]) for side in SIDES)
    exact, overlaps, right, wrong = total.tolist()
    outcomes = {"partial": (exact, overlaps, 0), "boundary": (exact, 0, overlaps), "type": (right, 0, wrong)}
    result.tables["partial_matches"] = []
    for name, figures in _figures(total, predicted, gold).items():
        result.metrics[f"{name}_f1"], paired = float(figures["f1"]), sum(outcomes[name])
        row = {"scheme": name, **dict(zip(("correct", "partial", "incorrect"), outcomes[name], strict=True))}
        row |= {"missed": int(gold) - paired, "spurious": int(predicted) - paired}
        result.tables["partial_matches"].append(row | {key: float(value) for key, value in figures.items()})
    by_name = {
        name or entities.UNTYPED: own for name, own in zip(names.tolist(), counts[:, OUTCOMES:], strict=True)
    }
    for row in result.per_class:
        own = _figures(by_name.get(row["name"], np.zeros(OUTCOMES)), row["predicted"], row["gold"])
        row |= {f"{name}_f1": float(figures["f1"]) for name, figures in own.items()}


def summarise(samples: Columns) -> Columns:
    """For each sentence, its outcomes, and then its true and its predicted entities."""
    marks: Ragged = samples["partial"]
    flags = [
        *(marks.values >> bit & 1 for bit in range(OUTCOMES)),
        *(samples["spans"].values[:, :, STOP] > 0).T,
    ]
    return {"partial": np.stack([marks.sums(each) for each in flags], axis=1)}


def statistic(summaries: Columns) -> Statistic:
    counts = summaries["partial"].astype(np.float64)

    def metrics(weights: Array) -> dict[str, Array]:
        sums = weights @ counts
        return {
            f"{name}_f1": figures["f1"] for name, figures in _figures(sums, sums[:, -1], sums[:, -2]).items()
        }

    return metrics
