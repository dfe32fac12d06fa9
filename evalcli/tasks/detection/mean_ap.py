"""Average precision of detections. A state's tallies know classes only by their keys."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.pictures import Picture
from evalcli.ragged import Array
from evalcli.result import Result
from evalcli.samples import NAMED, Instances, Output, Spec
from evalcli.settings.detection import DetectionSettings, MeanApSettings
from evalcli.state import Counts, Kept, State, Total
from evalcli.tasks.detection import confusions, errors, mistakes, thresholds
from evalcli.tasks.detection.curves import Curves, working_threshold
from evalcli.tasks.detection.ranking import Ranking, score_threshold
from evalcli.tasks.detection.report import (
    CLUE_TALLIES,
    CLUES,
    MATCHES,
    NAMES,
    class_rows,
    clue_counts,
    report_ap,
    skip_warnings,
)
from evalcli.tasks.detection.scene import Scene
from evalcli.tasks.detection.scoring import Scorer, Selection, truth_digests
from evalcli.tasks.task import SHARE, Statistic, Task


class MeanAp(Task):
    name = "mean-ap"
    Settings: ClassVar[type[DetectionSettings]] = MeanApSettings
    sample = "images"
    scales = dict.fromkeys(("ap*", "ar*", "precision*", "recall*", "f1"), SHARE)
    poor = 0.05  # real detectors often score under 0.25
    has_gpu_kernels = False
    lists_every_sample = False

    def observe(self, batch: Instances) -> Columns:
        scorer = Scorer(self.spec, batch)
        checks = {"skipped": batch.skipped, CLUES: mistakes.clues(scorer.found, scorer.truth, batch.sizes)}
        return (
            checks
            | {NAMES: np.full(len(batch), batch.names)}
            | scorer.objects()
            | scored(scorer, scorer.select())
        )

    def tally(self, samples: Columns) -> State:
        state = self._tally_matches(samples)
        state.add("skipped", Total(samples["skipped"].sum()))
        for name in ("class", "object_class"):
            note_names(state, samples, samples[name].values)
        return state

    def _tally_matches(self, samples: Columns) -> State:
        counts = dict(zip(mistakes.FLAGS, samples[CLUES].sum(axis=0), strict=True))
        state = State({MATCHES: Kept(self._matches(samples))})
        for name, flags in CLUE_TALLIES.items():
            state.add(name, Counts(np.array([counts[flag] for flag in flags])))
        return state

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        ranking = Ranking(spec, state.rows(MATCHES))
        result = report_ap(ranking, state, class_rows(spec, state, ranking.keys))
        result.warnings += skip_warnings(state)
        return result

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if MATCHES not in state.tallies:
            raise InputError("The labels hold no images.")
        mistakes.refuse_mixed_units(clue_counts(state))

    def outputs(self, settings: Any) -> list[Output]:
        if not settings.output:
            return []
        from evalcli.tasks.detection import verdicts

        return [Output(settings.output, partial(verdicts.rows, self.spec))]

    def picture(self, batch: Instances, result: Result) -> Picture:
        from evalcli.tasks.detection import verdicts

        threshold = working_threshold(score_threshold(self.spec), result.tables["best_f1"][0])
        return verdicts.picture(self.spec, *self._scored_in(batch, result), threshold)

    def _scored_in(self, batch: Instances, result: Result) -> tuple[Scorer, Selection]:
        return (scorer := Scorer(self.spec, batch)), scorer.select()

    def label_digests(self, batch: Instances, samples: Columns) -> Array | None:
        return truth_digests(self.spec, batch)

    def summarise(self, samples: Columns) -> Columns:
        unneeded = (*errors.COLUMNS, *confusions.COLUMNS)
        return {
            name: rows
            for name, rows in self._matches(samples).items()
            if name.rpartition(":")[2] not in unneeded
        }

    def _matches(self, samples: Columns) -> Columns:
        return {name: column for name, column in samples.items() if name not in ("skipped", CLUES, NAMES)}

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        return statistic_of(Ranking(spec, summaries))

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        return np.negative(Curves(Ranking(spec, summaries)).mistakes())


def scored(scorer: Scorer, selection: Selection) -> Columns:
    columns = scorer.detections(selection)
    if scorer.settings.get("errors"):
        scene = Scene(scorer, selection)
        columns |= errors.observe(scorer, selection, scene) | confusions.observe(scorer, selection, scene)
    return columns


def statistic_of(ranking: Ranking) -> Statistic:
    if not thresholds.are_asked_for(ranking):
        return ranking.statistic
    further = thresholds.statistic(Curves(ranking))
    return lambda weights: ranking.statistic(weights) | further(weights)


def note_names(state: State, samples: Columns, keys: Array) -> None:
    """Record the undeclared names among these keys. Each row of the column NAMES holds all of them."""
    if names := samples[NAMES][0]:
        state.note(NAMES, (names[key] for key in np.unique(keys[keys < NAMED]).tolist()))
