"""Each sequence's best path. Each token's best tag alone, the argmax, is scored beside it."""

from collections.abc import Mapping
from functools import partial
from typing import TypeVar

import numpy as np

from evalcli.columns import Columns, to_host, value_at
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.kernels.backend import Decoded
from evalcli.pictures import Picture
from evalcli.ragged import Array, Ragged, Strings, ranges
from evalcli.result import Headline, Result, Scale
from evalcli.samples import Emissions, Output, Spec, Tags
from evalcli.settings.tagging import ViterbiSettings
from evalcli.state import Counts, State, Total
from evalcli.stats.counts import ratio
from evalcli.tasks.tagging import passages, scoring, true_paths
from evalcli.tasks.task import MISTAKES, SHARE, Statistic

T = TypeVar("T")

ARGMAX = "argmax_"
ARGMAX_METRICS = ("precision", "recall", "f1", "strict_f1", "token_accuracy")
ARGMAX_COUNTS = ("predicted", "correct", "invalid_predicted", "correct_tokens")
MEANS = {"score": "mean_score", "probability": "mean_probability", "oracle": "oracle_sentence_accuracy"}
LIKELIHOOD = "log_likelihood"  # of the true path; -inf if that is illegal
THROUGH_ENDS = "strays"  # as states store it: paths that pass through the BOS or EOS tag
PADDING = -100  # what Hugging Face pads logits with


class Viterbi(scoring.Tagging):
    name = "viterbi"
    Settings = ViterbiSettings
    sample = "sequences"
    scales = scoring.SCALES | {"mean_score": Scale(None, None), "mean_log_likelihood": Scale(None, 0.0)}
    scales |= {"mean_probability": SHARE, "oracle_sentence_accuracy": SHARE, "illegal_paths": MISTAKES}

    def observe(self, batch: Emissions) -> Columns:
        settings, emissions, starts, lengths = self.spec.settings, batch.scores, batch.starts, batch.lengths
        decoded = self.backend.viterbi(emissions, starts, lengths, *batch.crf)
        if not np.isfinite(decoded.scores).all():
            raise self._failure(batch, decoded)
        path = decoded.paths
        samples: Columns = {"path": path, "score": decoded.scores, "tokens": lengths}
        if settings["include_bos_eos_tag"]:
            samples[THROUGH_ENDS] = path.sums(path.values >= self.spec.facts["tags"] - 2)
        samples |= self._marginals(batch, path) if settings["marginals"] else {}
        samples |= self._n_best(batch, decoded) if "n_best" in settings else {}
        if not (gold := batch.gold):
            last = to_host(emissions[(starts + lengths - 1)[lengths > 0]])
            samples["padded"] = np.zeros(len(batch), bool)
            samples["padded"][lengths > 0] = (last == PADDING).all(axis=1)
            return samples
        argmax = path.with_values(to_host(emissions.argmax(axis=1))[ranges(starts, lengths)])
        samples |= scoring.observe(gold, self._named(batch, path))
        if batch.meaning:
            faults = self.invalid_gold(batch, partial(batch.where, "label"), gold, samples)
            samples["notices"] = self.notices(batch, faults)
        samples |= _of_argmax(scoring.observe(gold, self._named(batch, argmax)))
        samples["changed"] = path.sums(path.values != argmax.values)
        return samples | {"id": batch.ids, "position": batch.positions}

    def _marginals(self, batch: Emissions, path: Ragged) -> Columns:
        from evalcli.kernels.marginals import marginals

        decoding = to_host(batch.scores), batch.starts, path, batch.crf
        logs, chosen = marginals(*decoding)
        samples: Columns = {"probability": np.exp(logs), "marginals": chosen}
        if batch.gold:
            samples[LIKELIHOOD] = np.minimum(
                logs + true_paths.log_odds(*decoding, self._names, batch.gold), 0
            )
        return samples

    def _n_best(self, batch: Emissions, decoded: Decoded) -> Columns:
        from evalcli.kernels.n_best import n_best

        count = self.spec.settings["n_best"]
        paths, losses = n_best(to_host(batch.scores), batch.starts, decoded.paths, batch.crf, count)
        samples: Columns = {"paths": paths}
        samples["scores"] = losses.with_values(decoded.scores[losses.owners()] - losses.values)
        if batch.gold:
            samples["oracle"] = true_paths.among(paths, self._names, batch.gold).astype(np.float64)
        return samples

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
        rules = f", the transitions and --scheme {scheme}" if scheme else " and the transitions"
        fault = f"the sequence has no feasible path. Between them, the emissions{rules} forbid all."
        if np.isnan(decoded.scores[row]):
            fault = "the sequence's score overflows. Scale the emissions and transitions down."
        return InputError(f"{place}: {fault}")

    @property
    def _names(self) -> list[str]:
        return self.spec.classes or list(map(str, range(self.spec.facts["tags"])))

    def _named(self, batch: Emissions, path: Ragged) -> Tags:
        return Tags(path, self._names, batch.meaning)

    def tally(self, samples: Columns) -> State:
        if "wrong" in samples:
            state = scoring.tally(samples)
            state.update(State(_of_argmax(scoring.tally(_argmax_part(samples)).tallies)))
            state.add("changed", Total(int(samples["changed"].sum())))
        else:
            state = State({"tokens": Total(int(samples["tokens"].sum()))})
        state.add("sequences", Total(len(samples["score"])))
        for name in (THROUGH_ENDS, "padded"):
            state.add(name, Total(int(np.count_nonzero(samples.get(name, 0)))))
        for name in samples.keys() & MEANS:
            state.add(name, Total.of_floats(samples[name]))
        if LIKELIHOOD in samples:
            legal = np.isfinite(samples[LIKELIHOOD])
            state.add(LIKELIHOOD, Total.of_floats(samples[LIKELIHOOD][legal]))
            state.add("legality", Counts(np.bincount(legal, minlength=2)))
        return state

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        result = Result(headline=Headline("mean_score"))
        if spec.facts["labelled"]:
            result = scoring.report(state, spec.settings["scheme"])
            argmax = scoring.report(State(_argmax_part(state.tallies)), spec.settings["scheme"])
            result.metrics |= _of_argmax(argmax.metrics, ARGMAX_METRICS)
            result.counts |= _of_argmax(argmax.counts, ARGMAX_COUNTS)
            result.counts["changed_tokens"] = state.total("changed")
            for row in argmax.tables.get("readings", []):
                result.tables["readings"].append(row | {"reading": f"argmax, {row['reading']}"})
        sequences = state.total("sequences")
        result.metrics["mean_score"] = state.mean("score", sequences)
        if spec.settings["marginals"]:
            result.metrics["mean_probability"] = state.mean("probability", sequences)
        if spec.facts["labelled"] and "n_best" in spec.settings:
            result.metrics["oracle_sentence_accuracy"] = state.mean("oracle", sequences)
        if spec.facts["labelled"] and spec.settings["marginals"]:
            _report_likelihood(state, result)
        result.counts = {"sequences": sequences, "tokens": state.total("tokens")} | result.counts
        if padded := state.total("padded"):
            message = f"Sequences that end in scores of {PADDING} for every tag: {padded:,}."
            message += " If that is padding, leave it out with --labels, --lengths or --token-mask."
            result.doubt(doubt("padding", message, "--lengths FILE"))
        if paths := state.total(THROUGH_ENDS):
            count = spec.facts["tags"]
            result.warnings.append(
                f"Paths that pass through the BOS or EOS tag (ids {count - 1} and {count - 2}): {paths:,}. "
                "If those are ordinary tags, drop --include-bos-eos-tag."
            )
        return result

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
        further = ("probability", "marginals", "paths", "scores")
        return rows | {name: samples[name] for name in further if name in samples}

    def _sentences(self, batch: Emissions, samples: Columns) -> Columns:
        columns: Columns = {"token": batch.words}
        if "marginals" in samples:
            shown = Strings.of(map("{:.6f}".format, samples["marginals"].values.tolist()))
            columns["marginal"] = samples["marginals"].with_values(shown)
        if batch.gold:
            columns["gold"] = batch.gold.texts()
        return columns | {"predicted": self._named(batch, samples["path"]).texts()}

    def picture(self, batch: Emissions, result: Result) -> Picture | None:
        return passages.of_tokens(batch.words, self.observe(batch))

    def label_digests(self, batch: Emissions, samples: Columns) -> Array | None:
        return batch.gold.digests() if batch.gold else None

    def summarise(self, samples: Columns) -> Columns:
        summaries = {name: samples[name] for name in MEANS if name in samples}
        # Their last bits vary with the batch, and must not reorder the draws.
        for name in samples.keys() & {"probability", LIKELIHOOD}:
            summaries[name] = _rounded(samples[name])
        if "wrong" in samples:
            summaries |= scoring.summarise(samples) | _of_argmax(scoring.summarise(_argmax_part(samples)))
        return summaries

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        parts = (summaries, _argmax_part(summaries)) if spec.facts["labelled"] else ()
        scored = [scoring.statistic(part, spec.settings["scheme"]) for part in parts]
        summed = {metric: (summaries[name], None) for name, metric in MEANS.items() if name in summaries}
        if LIKELIHOOD in summaries:
            legal = np.isfinite(summaries[LIKELIHOOD])
            summed["mean_log_likelihood"] = np.where(legal, summaries[LIKELIHOOD], 0), legal.astype(float)

        def metrics(weights: Array) -> dict[str, Array]:
            figures = scored[0](weights) | _of_argmax(scored[1](weights), ARGMAX_METRICS) if scored else {}
            total = weights.sum(axis=1)
            return figures | {
                name: ratio(weights @ values, total if counted is None else weights @ counted)
                for name, (values, counted) in summed.items()
            }

        return metrics

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        return scoring.sample_scores(summaries) if spec.facts["labelled"] else np.asarray(summaries["score"])


def _report_likelihood(state: State, result: Result) -> None:
    illegal, legal = state.counts("legality", 2).tolist()
    if illegal + legal < state.total("sequences"):
        result.metrics["mean_log_likelihood"] = None
        result.warnings.append("mean_log_likelihood is unknown: a state was saved without it. Save it anew.")
        return
    result.metrics["mean_log_likelihood"] = state.mean(LIKELIHOOD, legal)
    result.counts["illegal_paths"] = illegal
    if illegal:
        result.warnings.append(
            f"True paths that the model or the scheme forbids: {illegal:,}. Their likelihood is 0, and "
            f"mean_log_likelihood covers only the other {legal:,}."
        )


def _rounded(values: Array) -> Array:
    """To the 24 bits of a float32, but with the range of a float64."""
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(mantissas.astype(np.float32).astype(np.float64), exponents))


def _padded(batch: Emissions, samples: Columns) -> Columns:
    return {"path": batch.padded(samples["path"].values)}


def _bare_scores(batch: Emissions, samples: Columns) -> Columns:
    return {"score": samples["score"]}


def _scores(batch: Emissions, samples: Columns) -> Columns:
    return {"id": batch.ids} | {name: samples[name] for name in ("score", "probability") if name in samples}


def _of_argmax(values: Mapping[str, T], only: tuple[str, ...] | None = None) -> dict[str, T]:
    return {ARGMAX + name: value for name, value in values.items() if only is None or name in only}


def _argmax_part(values: Mapping[str, T]) -> dict[str, T]:
    return {name.removeprefix(ARGMAX): value for name, value in values.items() if name.startswith(ARGMAX)}
