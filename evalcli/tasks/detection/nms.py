from typing import Any

import numpy as np
from msgspec import structs

from evalcli.columns import Columns, to_host
from evalcli.kernels.detection.ordering import count_keys, distinct_keys
from evalcli.ragged import Array
from evalcli.result import Headline, Result, Row
from evalcli.samples import Instances, Output, Spec
from evalcli.settings.nms import NmsSettings
from evalcli.state import Keyed, State, Total
from evalcli.stats.counts import defined, ratio
from evalcli.tasks.detection import ensembles, mean_ap, mistakes
from evalcli.tasks.detection.curves import Curves
from evalcli.tasks.detection.mean_ap import MeanAp
from evalcli.tasks.detection.ranking import Ranking
from evalcli.tasks.detection.report import CLUES, MATCHES, NAMES, class_rows, report_ap, skip_warnings
from evalcli.tasks.detection.scoring import Scorer, Selection
from evalcli.tasks.detection.suppression import suppress, thresholds_of
from evalcli.tasks.task import SHARE, Statistic

SWEPT = ("ap", "ap50", "ap75")
MODEL = "model "


class Nms(MeanAp):
    """A column or tally that depends on the threshold starts with that threshold's place and a colon.

    One of a single model of an ensemble starts with MODEL, the model's place and a colon.
    """

    name = "nms"
    Settings = NmsSettings
    scales = MeanAp.scales | {"kept_fraction": SHARE}
    has_gpu_kernels = True

    def observe(self, batch: Instances) -> Columns:
        classes, scorer = batch.found.columns.get("class"), Scorer(self.spec, batch) if batch.truth else None
        samples: Columns = {"boxes": batch.found.rows.lengths, "skipped": batch.skipped}
        samples[NAMES] = np.full(len(batch), batch.names)
        samples |= {} if classes is None else {"box_class": classes}
        if scorer:
            samples |= scorer.objects() | {CLUES: mistakes.clues(scorer.found, scorer.truth, batch.sizes)}
            samples[CLUES][:, 1:] &= not batch.models  # each model has its own
            for place, found in enumerate(batch.models.values()):
                alone = Scorer(self.spec, structs.replace(batch, found=found))
                samples |= {
                    f"{MODEL}{place}:{name}": own for name, own in alone.detections(alone.select()).items()
                }
        if batch.models:
            samples |= ensembles.observe(batch)
            samples |= {
                f"{MODEL}{at}:count": found.rows.lengths for at, found in enumerate(batch.models.values())
            }
        for place, kept in enumerate(suppress(batch, self.spec.settings, self.backend)):
            rows, own = kept.rows, dict[str, Any](count=kept.rows.lengths)
            if scorer:
                scorer = scorer if kept.boxes is None else Scorer(self.spec, kept.applied(batch))
                own |= mean_ap.scored(scorer, scorer.select(rows, kept.scores))
            elif classes is not None:
                own["class"] = rows.with_values(classes.values[rows.values])
            samples |= {f"{place}:{name}": column for name, column in own.items()} | {"kept": rows}
            new = {"new_score": kept.scores, "new_box": kept.boxes}
            samples |= {name: rows.with_values(values) for name, values in new.items() if values is not None}
        return samples

    def tally(self, samples: Columns) -> State:
        state = self._tally_matches(samples) if _is_scored(self.spec) else State()
        state.add("images", Total(len(samples["boxes"])))
        for name, column in samples.items():
            if name in ("boxes", "skipped") or name.endswith(":count"):
                state.add(name, Total(column.sum()))
            elif name.endswith("class") and not name.startswith(MODEL):
                keys, counts = map(to_host, count_keys(column.values))
                state.add(name, Keyed(keys, counts))
                mean_ap.note_names(state, samples, keys)
        if ensembles.CHECKS in samples:
            ensembles.tally(state, samples)
        return state

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        keys, boxes = state.keyed("box_class")
        classes = class_rows(spec, state, distinct_keys(keys, state.keyed("object_class")[0]))
        best, result = 0, Result(headline=Headline("kept_fraction", "kept"))
        result.per_class = [dict(row) for row in classes.values()]
        if _is_scored(spec):
            best, ranking, sweep = _sweep(spec, state.rows(MATCHES))
            result = report_ap(ranking, state, classes)
            result.tables = ({"sweep": sweep} if sweep else {}) | result.tables
        total, kept = state.total("boxes"), state.total(f"{best}:count")
        result.metrics = defined({"kept_fraction": ratio(kept, total)}) | result.metrics
        result.counts = {"images": state.total("images"), "boxes": total, "kept": kept} | result.counts
        for name, (own, counts) in (("boxes", (keys, boxes)), ("kept", state.keyed(f"{best}:class"))):
            by_key = dict(zip(own.tolist(), counts.tolist(), strict=True))
            for key, row in zip(classes, result.per_class, strict=True):
                row.pop("detections", None)  # they are those kept
                row[name] = by_key.get(key, 0)
        if "models" in spec.settings:
            result.tables = {"models": _models(spec, state, result)} | result.tables
            result.doubt(*ensembles.doubts(state, _is_scored(spec)))
        result.warnings += skip_warnings(state) + ["There are no boxes."] * (not total)
        return result

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if _is_scored(spec):
            super().verify(spec, state)
        ensembles.verify(state, _is_scored(spec))

    def outputs(self, settings: Any) -> list[Output]:
        return []  # its own rows come from the reading

    def _scored_in(self, batch: Instances, result: Result) -> tuple[Scorer, Selection]:
        best = next((place for place, row in enumerate(result.tables.get("sweep", ())) if row["best"]), 0)
        kept = list(suppress(batch, self.spec.settings, self.backend))[best]
        scorer = Scorer(self.spec, kept.applied(batch))
        return scorer, scorer.select(kept.rows, kept.scores)

    def summarise(self, samples: Columns) -> Columns:
        return {name: rows for name, rows in super().summarise(samples).items() if not name.startswith(MODEL)}

    def _matches(self, samples: Columns) -> Columns:
        if not _is_scored(self.spec):
            return {name: samples[name] for name in ("boxes", "0:count")}
        unneeded: tuple[str, ...] = ("skipped", "box_class", "kept", "new_score", "new_box", CLUES, NAMES)
        unneeded += (ensembles.CHECKS, ensembles.NAMES)
        return {name: column for name, column in samples.items() if name not in unneeded}

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        """In a sweep, of the threshold that is best on the images as they are."""
        best, ranking, _ = _sweep(spec, summaries) if _is_scored(spec) else (0, None, None)
        scored = ranking and mean_ap.statistic_of(ranking)

        def figures(weights: Array) -> dict[str, Array]:
            kept = ratio(weights @ summaries[f"{best}:count"], weights @ summaries["boxes"])
            return {"kept_fraction": kept} | (scored(weights) if scored else {})

        return figures

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        """Without labels, no image does better than another."""
        if not _is_scored(spec):
            return np.zeros(len(summaries["boxes"]))
        return np.negative(Curves(_sweep(spec, summaries)[1]).mistakes())

    @classmethod
    def pooled(cls, a: tuple[Spec, Columns], b: tuple[Spec, Columns]) -> tuple[Spec, Columns]:
        """Each model at its own best threshold."""
        models = []
        for spec, rows in (a, b):
            best = f"{_sweep(spec, rows)[0] if _is_scored(spec) else 0}:"
            needed = (name for name in rows if ":" not in name or name.startswith(best))
            own = {name.replace(best, "0:"): rows[name] for name in needed}
            models.append((structs.replace(spec, settings=spec.settings | {"iou_threshold": 0.0}), own))
        return super().pooled(*models)


def _is_scored(spec: Spec) -> bool:
    return "protocol" in spec.settings


def _ranking(spec: Spec, rows: Columns, prefix: str) -> Ranking:
    return Ranking(spec, {name.removeprefix(prefix): column for name, column in rows.items()})


def _main_figures(ranking: Ranking) -> Row:
    metrics = defined(ranking.metrics(*next(ranking.per_class())))
    return {name: metrics[name] for name in SWEPT if name in metrics}


def _sweep(spec: Spec, rows: Columns) -> tuple[int, Ranking, list[Row]]:
    """The place and ranking of the threshold with the best AP, the lowest of equals; and a row for each."""
    thresholds, table = thresholds_of(spec.settings), []
    for place, threshold in enumerate(thresholds if len(thresholds) > 1 else ()):
        own = _ranking(spec, rows, f"{place}:")
        table.append({"iou_threshold": threshold, "kept": len(own.scores)} | _main_figures(own))
    best = max(range(len(table)), key=lambda place: table[place]["ap"] or 0, default=0)
    marked = [row | {"best": place == best} for place, row in enumerate(table)]
    return best, _ranking(spec, rows, f"{best}:"), marked


def _models(spec: Spec, state: State, result: Result) -> list[Row]:
    """Each model's boxes as they came, and then the ensemble's."""
    table, rows = list[Row](), state.rows(MATCHES)
    for place, name in enumerate(ensembles.names(state)):
        prefix = f"{MODEL}{place}:"
        row = {"model": name, "boxes": state.total(f"{prefix}count")}
        table.append(row | (_main_figures(_ranking(spec, rows, prefix)) if _is_scored(spec) else {}))
    figures = {name: result.metrics[name] for name in SWEPT if name in result.metrics}
    return [*table, {"model": "(ensemble)", "boxes": result.counts["kept"]} | figures]
