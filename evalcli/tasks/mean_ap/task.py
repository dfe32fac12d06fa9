import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.inputs.boxes.source import BoxSource
from evalcli.inputs.source import Batch
from evalcli.ragged import Array
from evalcli.result import Result
from evalcli.state import Counts, Kept, State, Total
from evalcli.tasks.mean_ap import mistakes
from evalcli.tasks.mean_ap.classes import class_rows, note_names
from evalcli.tasks.mean_ap.curves import Curves
from evalcli.tasks.mean_ap.opening import make_spec, open_source
from evalcli.tasks.mean_ap.ranking import Ranking
from evalcli.tasks.mean_ap.report import CLUES, report, skip_warnings
from evalcli.tasks.mean_ap.scoring import Scorer, truth_digests
from evalcli.tasks.mean_ap.settings import MeanApSettings
from evalcli.tasks.task import SHARE, Spec, Statistic, Task

MATCHES = "matches"


class MeanAp(Task):
    name = "mean-ap"
    Settings = MeanApSettings
    sample = "images"
    scales = dict.fromkeys(("ap*", "ar*"), SHARE)

    source: BoxSource

    def __init__(self, settings: MeanApSettings, device: str) -> None:
        super().__init__(settings, "cpu")
        self.source = open_source(settings)
        self.spec = make_spec(self.name, settings.scoring(), self.source)

    def observe(self, batch: Batch) -> Columns:
        scorer = Scorer(self.spec, self.source, batch)
        checks = {"skipped": batch["skipped"], CLUES: mistakes.clues(scorer.found, scorer.truth)}
        return checks | scorer.objects() | scorer.detections()

    def tally(self, samples: Columns) -> State:
        state = State({MATCHES: Kept(self.summarise(samples)), "skipped": Total(samples["skipped"].sum())})
        state.add(CLUES, Counts(samples[CLUES].sum(axis=0)))
        for name in ("class", "object_class"):
            note_names(state, self.source.catalogue, samples[name].values)
        return state

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        ranking = Ranking(spec, state.rows(MATCHES))
        result = report(ranking, state, class_rows(spec, state, ranking.keys))
        result.warnings += skip_warnings(state)
        return result

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if MATCHES not in state.tallies:
            raise InputError("The labels hold no images.")
        mistakes.refuse_mixed_units(state.counts(CLUES, len(mistakes.CLUES)))

    def label_digests(self, batch: Batch, samples: Columns) -> Array:
        return truth_digests(self.spec, self.source, batch)

    def summarise(self, samples: Columns) -> Columns:
        return {name: column for name, column in samples.items() if name not in ("skipped", CLUES)}

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        return Ranking(spec, summaries).statistic

    @classmethod
    def merit(cls, spec: Spec, summaries: Columns) -> Array:
        return np.negative(Curves(Ranking(spec, summaries)).mistakes())
