"""One score a row: its figures at each threshold, and the thresholds that do best at what is asked for."""

from collections.abc import Iterable, Mapping
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import count
from typing import Any, Literal

import numpy as np

from evalcli.columns import to_rows
from evalcli.ragged import Array
from evalcli.result import Result, Row
from evalcli.stats.counts import nullable, precision_recall_f1, ratio
from evalcli.stats.ranking import Curve, Points

# By the table, and the setting if there is one: the metric, the figure made highest, and the one held up.
GOALS = {
    "best_f1": ("best_f1", "f1", "f1"),
    "at_precision": ("recall_at_precision", "recall", "precision"),
    "at_recall": ("precision_at_recall", "precision", "recall"),
    "at_specificity": ("recall_at_specificity", "recall", "specificity"),
}
STEPS = 20  # of the sweep
_SLACK = 1e-14  # for sums of weights, which round
_PLACES = 6
# By --ties: whether a positive and a negative whose score is the threshold are predicted positive.
_INCLUDED = {
    "first": (False, False),
    "last": (True, True),
    "optimistic": (True, False),
    "pessimistic": (False, True),
}


def _goals(settings: Mapping[str, Any]) -> dict[str, float]:
    """With the least that each one's held figure may be."""
    return {"best_f1": 0.0} | {goal: settings[goal] for goal in GOALS if goal in settings}


def _figures(curve: Curve, tp: Array, fp: Array) -> dict[str, Array]:
    positives, negatives = curve.positives.total, curve.negatives.total
    shares = precision_recall_f1(tp, tp + fp, positives)
    rates = {"recall": ratio(tp, positives), "specificity": ratio(negatives - fp, negatives)}
    return {"precision": shares["precision"], **rates, "f1": shares["f1"]}


def _reached(figures: Mapping[str, Array], goal: str, least: float) -> Array:
    """The figure to be made highest, or -1 where the other falls short."""
    _, raised, held = GOALS[goal]
    return np.where(figures[held] >= least - _SLACK, figures[raised], -1)


def resampled(settings: Mapping[str, Any], curve: Curve, corners: Iterable[Points]) -> dict[str, Array]:
    """Each resample finds its own thresholds. One in which none will do counts as 0."""
    positives, goals = curve.positives.total[..., 0], _goals(settings)
    best = {goal: np.where(positives > 0, 0, np.nan) for goal in goals}
    for points in corners:
        figures = _figures(curve, points.tp, points.fp)
        best = {goal: np.maximum(best[goal], _reached(figures, goal, goals[goal]).max(-1)) for goal in goals}
    return {GOALS[goal][0]: values for goal, values in best.items()}


class Thresholds:
    """Chooses among a curve's corners as they pass, so that they are never all held."""

    def __init__(self, settings: Mapping[str, Any], curve: Curve, precision: np.dtype[Any]) -> None:
        self.goals, self.included = _goals(settings), _INCLUDED[settings["ties"]]
        self.curve, self.cast = curve, precision.type  # a threshold is compared in the scores' own precision
        self.best: dict[str, tuple[float, float, float]] = {}  # the two figures and the score

    def see(self, points: Points) -> Points:
        """Of equally good scores, that which exceeds the held figure most wins, and then the highest."""
        figures = _figures(self.curve, points.tp, points.fp)
        for goal, least in self.goals.items():
            reached, held = _reached(figures, goal, least), figures[GOALS[goal][2]]
            if (most := reached.max()) >= 0:
                places = np.flatnonzero(reached == most)
                place = places[held[places] == held[places].max()][-1]
                found = float(most), float(held[place]), float(points.scores[place])
                self.best[goal] = max(found, self.best.get(goal, found))
        return points

    def report(self, result: Result) -> None:
        has_positives = bool(self.curve.positives.total)
        for goal, least in self.goals.items():
            (metric, _, held), best = GOALS[goal], self.best.get(goal) if has_positives else None
            result.metrics[metric] = best and best[0]
            threshold = best and self._just_below(best[2])
            (row,) = self._rows([threshold or 0.0])
            result.tables[goal] = [dict.fromkeys(row) if threshold is None else row]
            if has_positives and not best:
                result.warnings.append(f"No threshold gives a {held} of {least:g}, so {metric} is undefined.")
            elif best and threshold is None:
                result.warnings.append(
                    f"{metric} counts a score of -inf as positive, which no threshold does."
                )
        result.tables["sweep"] = self._rows(self._steps())

    def _steps(self) -> list[float]:
        """Even ones for probabilities; for other scores, those at which recall passes each step."""
        sides = [side.scores for side in self.curve if len(side.scores)]
        if all(side[0] >= 0 and side[-1] <= 1 for side in sides):
            return [step / STEPS for step in range(1, STEPS)]
        scores = sides[0][len(sides[0]) * np.arange(STEPS) // STEPS]
        return [step for step in map(self._just_below, np.unique(scores).tolist()) if step is not None]

    def _just_below(self, score: float) -> float | None:
        """A threshold that keeps this score and no lower one, in as few places from six on as will do."""
        own, sides = self.cast(score), [side.scores for side in self.curve]
        lower = max(
            (side[place - 1] for side in sides if (place := side.searchsorted(side.dtype.type(own)))),
            default=-np.inf,
        )
        with np.errstate(over="ignore"):
            below = np.nextafter(own, self.cast(-np.inf))
        if not np.isfinite(below):
            return None
        exact, context = Decimal(str(below)), Context(prec=700, rounding=ROUND_FLOOR)
        for places in count(_PLACES):
            rounded = context.quantize(exact, Decimal(1).scaleb(-places))
            if self.cast(float(rounded)) > lower:
                return float(rounded)
            if rounded == exact:  # no number lies between the two scores
                break
        return float(str(own if all(self.included) else below))

    def _rows(self, thresholds: list[float]) -> list[Row]:
        def start(scores: Array, included: bool) -> Array:
            side: Literal["left", "right"] = "left" if included else "right"
            return scores.searchsorted(np.array(thresholds, self.cast).astype(scores.dtype), side)

        positives, negatives = self.curve
        fn, tn = map(start, (positives.scores, negatives.scores), self.included)
        tp, fp = positives.weight_from(fn), negatives.weight_from(tn)
        columns = {name: nullable(values) for name, values in _figures(self.curve, tp, fp).items()}
        columns |= {"tp": len(positives.scores) - fn, "fp": len(negatives.scores) - tn, "fn": fn, "tn": tn}
        if positives.tails is not None:
            weights = {"tp": tp, "fp": fp, "fn": positives.total - tp, "tn": negatives.total - fp}
            columns |= {f"{name}_weight": values for name, values in weights.items()}
        return to_rows({"threshold": np.array(thresholds), **columns})
