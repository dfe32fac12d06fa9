"""Precision and recall at a score threshold: the user's own, or the one that reaches what they ask for."""

from collections.abc import Callable, Mapping

import numpy as np

from evalcli.errors import examples
from evalcli.ragged import Array
from evalcli.result import Result, Row
from evalcli.stats.counts import defined, precision_recall_f1
from evalcli.tasks.detection.curves import ALL_CLASSES, Curves, Sweep
from evalcli.tasks.detection.ranking import Ranking

# By the setting: the figure that it holds up, and the one that is then made as high as it can be.
TARGETS = {"at_precision": ("precision", "recall"), "at_recall": ("recall", "precision")}


def are_asked_for(ranking: Ranking) -> bool:
    return ranking.score_threshold is not None or not TARGETS.keys().isdisjoint(ranking.settings)


def add_figures(curves: Curves, result: Result, rows: Mapping[int, Row]) -> None:
    """`rows` are those of `result.per_class`, by their place in the ranking. Other classes get nulls."""
    ranking, keys = curves.ranking, list[str]()
    if (threshold := ranking.score_threshold) is not None:
        offsets = ranking.ranked.offsets
        hits, kept = (np.diff(np.searchsorted(each, offsets)) for each in _kept_rows(curves, threshold))
        result.metrics |= defined(_figures(hits.sum(), kept.sum(), curves.objects.sum()))
        figures = _figures(hits, kept, curves.objects)
        for place, row in rows.items():
            row |= defined({name: values[place] for name, values in figures.items()})
        keys += figures
        if len(ranking.scores) and not (ranking.scores >= threshold).any():
            best = f"the best is {ranking.scores.max():.6g}"
            result.warnings.append(f"No detection reaches --score-threshold {threshold:g}: {best}.")
    for setting in (setting for setting in TARGETS if setting in ranking.settings):
        _add_target(curves, result, rows, setting)
        keys.append(f"{TARGETS[setting][1]}_{setting}")
    for row in result.per_class:
        row |= {key: row.get(key) for key in keys}


def _add_target(curves: Curves, result: Result, rows: Mapping[int, Row], setting: str) -> None:
    (held, raised), least = TARGETS[setting], curves.ranking.settings[setting]
    metric, table = f"{raised}_{setting}", [ALL_CLASSES | _reaching(curves.sweep(), setting, least)]
    result.metrics[metric] = table[0][raised] if curves.objects.any() else None
    for place, row in rows.items():
        if curves.objects[place]:
            table.append(
                {"id": row["id"], "name": row["name"]} | _reaching(curves.sweep(place), setting, least)
            )
            row[metric] = table[-1][raised]
    result.tables[setting] = table
    if curves.objects.any() and (short := [row["name"] for row in table if row["threshold"] is None]):
        fault = f"No threshold gives a {held} of {least:g} for {examples(short, 8)}"
        result.warnings.append(f"{fault}, so {metric} is 0 there.")


def _reaching(sweep: Sweep, setting: str, least: float) -> Row:
    return sweep.row(_choice(sweep.figures(), setting, least))


def _choice(figures: Mapping[str, Array], setting: str, least: float) -> int | None:
    """The best of the thresholds that reach it; of equals, the one that exceeds it most, then the highest."""
    held, raised = (figures[name] for name in TARGETS[setting])
    places = np.flatnonzero(held >= least)
    for values in (raised, held) if len(places) else ():
        places = places[values[places] == values[places].max()]
    return int(places[-1]) if len(places) else None


def _kept_rows(curves: Curves, threshold: float) -> tuple[Array, Array]:
    """The true positives that reach it, and those together with the false ones."""
    reaching, counted = curves.ranking.scores >= threshold, curves.false.copy()
    counted[curves.true] = True
    return curves.true[reaching[curves.true]], np.flatnonzero(counted & reaching)


def _figures(hits: Array, kept: Array, objects: Array) -> dict[str, Array]:
    """With nothing to find there is no recall, and with nothing kept either, no figure at all."""
    figures = precision_recall_f1(hits, kept, objects)
    return {
        name: np.where(objects if name == "recall" else objects + kept, values, np.nan)
        for name, values in figures.items()
    }


def statistic(curves: Curves) -> Callable[[Array], dict[str, Array]]:
    """The same metrics under weights (resamples, images). Each resample finds its own thresholds."""
    ranking, images = curves.ranking, curves.ranking.ranked.images
    settings = [setting for setting in TARGETS if setting in ranking.settings]
    objects = np.bincount(ranking.object_images[curves.counted], minlength=len(ranking.ids))
    fixed = [] if ranking.score_threshold is None else _kept_rows(curves, ranking.score_threshold)
    counts = [np.bincount(images[rows], minlength=len(ranking.ids)) for rows in fixed]
    sweep = curves.weighted_sweep() if settings else None

    def figures(weights: Array) -> dict[str, Array]:
        wanted = weights @ objects
        found = _figures(weights @ counts[0], weights @ counts[1], wanted) if counts else {}
        found |= {f"{TARGETS[each][1]}_{each}": np.full(len(weights), np.nan) for each in settings}
        if sweep is None:
            return found
        for draw in np.flatnonzero(wanted):
            own = sweep(weights[draw], wanted[draw]).figures()
            for setting in settings:
                place, raised = _choice(own, setting, ranking.settings[setting]), TARGETS[setting][1]
                found[f"{raised}_{setting}"][draw] = 0 if place is None else own[raised][place]
        return found

    return figures
