import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.ragged import Array
from evalcli.result import Result
from evalcli.samples import Instances, Spec
from evalcli.settings.detection import MeanApSettings
from evalcli.state import Kept, State, Total
from evalcli.tasks.detection import mistakes
from evalcli.tasks.detection.classes import NAMES, class_rows, note_names
from evalcli.tasks.detection.curves import Curves
from evalcli.tasks.detection.ranking import Ranking
from evalcli.tasks.detection.report import CLUES, report, skip_warnings, tally_clues
from evalcli.tasks.detection.scoring import Scorer, truth_digests
from evalcli.tasks.task import SHARE, Statistic, Task

MATCHES = "matches"


class MeanAp(Task):
    name = "mean-ap"
    Settings = MeanApSettings
    sample = "images"
    scales = dict.fromkeys(("ap*", "ar*"), SHARE)

    def __init__(self, spec: Spec, device: str = "cpu") -> None:
        super().__init__(spec, "cpu")

    def observe(self, batch: Instances) -> Columns:
        scorer = Scorer(self.spec, batch)
        checks = {"skipped": batch.skipped, CLUES: mistakes.clues(scorer.found, scorer.truth, batch.sizes)}
        return checks | {NAMES: np.full(len(batch), batch.names)} | scorer.objects() | scorer.detections()

    def tally(self, samples: Columns) -> State:
        state = State({MATCHES: Kept(self.summarise(samples)), "skipped": Total(samples["skipped"].sum())})
        tally_clues(state, samples[CLUES])
        for name in ("class", "object_class"):
            note_names(state, samples, samples[name].values)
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

    def label_digests(self, batch: Instances, samples: Columns) -> Array | None:
        return truth_digests(self.spec, batch)

    def summarise(self, samples: Columns) -> Columns:
        return {name: column for name, column in samples.items() if name not in ("skipped", CLUES, NAMES)}

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        return Ranking(spec, summaries).statistic

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        return np.negative(Curves(Ranking(spec, summaries)).mistakes())
