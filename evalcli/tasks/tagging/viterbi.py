from functools import partial

import numpy as np

from evalcli.columns import Columns, to_host, value_at
from evalcli.errors import InputError
from evalcli.kernels.backend import Decoded
from evalcli.ragged import Array, Ragged, Strings, ranges
from evalcli.result import Result, Scale
from evalcli.samples import Emissions, Output, Spec, Tags
from evalcli.settings.tagging import ViterbiSettings
from evalcli.state import State
from evalcli.tasks.tagging import decoded as figures
from evalcli.tasks.tagging import scoring
from evalcli.tasks.task import SHARE, Statistic, Task


class Viterbi(Task):
    name = "viterbi"
    Settings = ViterbiSettings
    sample = "sequences"
    scales = scoring.SCALES | {"mean_score": Scale(None, None), "mean_probability": SHARE}

    def __init__(self, spec: Spec, device: str = "cpu") -> None:
        super().__init__(spec, device)
        self.notices = scoring.Notices()

    def observe(self, batch: Emissions) -> Columns:
        settings, emissions, starts, lengths = self.spec.settings, batch.scores, batch.starts, batch.lengths
        decoded = self.backend.viterbi(emissions, starts, lengths, *batch.crf)
        if not np.isfinite(decoded.scores).all():
            raise self._failure(batch, decoded)
        path = decoded.paths
        samples: Columns = {"path": path, "score": decoded.scores, "tokens": lengths}
        if settings["include_bos_eos_tag"]:
            samples[figures.THROUGH_ENDS] = path.sums(path.values >= self.spec.facts["tags"] - 2)
        if settings["marginals"]:
            from evalcli.kernels.marginals import marginals

            samples["probability"], samples["marginals"] = marginals(
                to_host(emissions), starts, path, batch.crf
            )
        if not (gold := batch.gold):
            last = to_host(emissions[(starts + lengths - 1)[lengths > 0]])
            samples["padded"] = np.zeros(len(batch), bool)
            samples["padded"][lengths > 0] = (last == figures.PADDING).all(axis=1)
            return samples
        argmax = path.with_values(to_host(emissions.argmax(axis=1))[ranges(starts, lengths)])
        samples |= scoring.observe(gold, self._named(batch, path))
        if batch.meaning:
            faults = scoring.invalid_gold(partial(batch.where, "label"), gold, samples, settings["scheme"])
            samples["notices"] = self.notices.column(batch, faults)
        samples |= figures.of_argmax(scoring.observe(gold, self._named(batch, argmax)))
        return samples | {
            "changed": path.sums(path.values != argmax.values),
            "id": batch.ids,
            "position": batch.positions,
        }

    def _failure(self, batch: Emissions, decoded: Decoded) -> InputError:
        row, scheme = int(np.isfinite(decoded.scores).argmin()), self.spec.settings["scheme"]
        own = to_host(batch.scores[batch.starts[row] : batch.starts[row] + batch.lengths[row]])
        if (bad := ~(own < np.inf)).any():
            token, tag = np.argwhere(bad)[0]
            return InputError(
                f"{batch.where('emissions', decoded.paths.offsets[row] + token)}: the score of tag {tag} is "
                f"{'NaN' if np.isnan(own[token, tag]) else '+inf'}; expected a number, or -inf to forbid "
                "the tag. If this is padding, pass --lengths or --token-mask.",
                "--lengths FILE",
            )
        place = batch.sequence(row) + f" (id {value_at(batch.ids, row)!r})" * ("id" in batch.carried)
        if np.isnan(decoded.scores[row]):
            return InputError(
                f"{place}: the sequence's score overflows. Scale the emissions and transitions down."
            )
        rules = f", the transitions and --scheme {scheme}" if scheme else " and the transitions"
        return InputError(
            f"{place}: the sequence has no feasible path. Between them, the emissions{rules} forbid all."
        )

    def _named(self, batch: Emissions, path: Ragged) -> Tags:
        return Tags(path, self.spec.classes or list(map(str, range(self.spec.facts["tags"]))), batch.meaning)

    def tally(self, samples: Columns) -> State:
        return figures.tally(samples)

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        return figures.report(spec, state)

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if not state.total("sequences"):
            raise InputError("There is nothing to decode: the input has no sequences.")

    def outputs(self, settings: ViterbiSettings) -> list[Output]:
        outputs, path, scores = [], settings.output, settings.output_scores
        if path and settings.writes_conll:
            outputs.append(Output(path, self._sentences, "conll"))
        elif path:
            outputs.append(Output(path, _padded if path.lower().endswith(".npy") else self._rows))
        if scores:
            outputs.append(Output(scores, _bare_scores if scores.lower().endswith(".npy") else _scores))
        return outputs

    def _rows(self, batch: Emissions, samples: Columns) -> Columns:
        rows = {"id": batch.ids, "path": samples["path"], "score": samples["score"]}
        if self.spec.classes:
            rows["tags"] = self._named(batch, samples["path"]).texts()
        return rows | {name: samples[name] for name in ("probability", "marginals") if name in samples}

    def _sentences(self, batch: Emissions, samples: Columns) -> Columns:
        columns: Columns = {"token": batch.words}
        if "marginals" in samples:
            shown = Strings.of(map("{:.6f}".format, samples["marginals"].values.tolist()))
            columns["marginal"] = samples["marginals"].with_values(shown)
        if batch.gold:
            columns["gold"] = batch.gold.texts()
        return columns | {"predicted": self._named(batch, samples["path"]).texts()}

    def label_digests(self, batch: Emissions, samples: Columns) -> Array | None:
        return batch.gold.digests() if batch.gold else None

    def summarise(self, samples: Columns) -> Columns:
        return figures.summarise(samples)

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        return figures.statistic(spec, summaries)

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        return scoring.sample_scores(summaries) if spec.facts["labelled"] else np.asarray(summaries["score"])


def _padded(batch: Emissions, samples: Columns) -> Columns:
    return {"path": batch.padded(samples["path"].values)}


def _bare_scores(batch: Emissions, samples: Columns) -> Columns:
    return {"score": samples["score"]}


def _scores(batch: Emissions, samples: Columns) -> Columns:
    return {"id": batch.ids} | {name: samples[name] for name in ("score", "probability") if name in samples}
