"""From decoded sequences to figures. Each token's best tag alone, the argmax, is scored beside the path."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from evalcli.columns import Columns
from evalcli.doubts import doubt
from evalcli.ragged import Array
from evalcli.result import Headline, Result
from evalcli.samples import Spec
from evalcli.state import State, Total
from evalcli.stats.counts import ratio
from evalcli.tasks.tagging import scoring
from evalcli.tasks.task import Statistic

T = TypeVar("T")

ARGMAX = "argmax_"
ARGMAX_METRICS = ("precision", "recall", "f1", "strict_f1", "token_accuracy")
ARGMAX_COUNTS = ("predicted", "correct", "invalid_predicted", "correct_tokens")
MEANS = ("score", "probability")
THROUGH_ENDS = "strays"  # as states store it: paths that pass through the BOS or EOS tag
PADDING = -100  # what Hugging Face pads logits with


def of_argmax(values: Mapping[str, T], only: tuple[str, ...] | None = None) -> dict[str, T]:
    return {ARGMAX + name: value for name, value in values.items() if only is None or name in only}


def _argmax_part(values: Mapping[str, T]) -> dict[str, T]:
    return {name.removeprefix(ARGMAX): value for name, value in values.items() if name.startswith(ARGMAX)}


def tally(samples: Columns) -> State:
    if "wrong" in samples:
        state = scoring.tally(samples)
        state.update(State(of_argmax(scoring.tally(_argmax_part(samples)).tallies)))
        state.add("changed", Total(int(samples["changed"].sum())))
    else:
        state = State({"tokens": Total(int(samples["tokens"].sum()))})
    state.add("sequences", Total(len(samples["score"])))
    for name in (THROUGH_ENDS, "padded"):
        state.add(name, Total(int(np.count_nonzero(samples.get(name, 0)))))
    for name in samples.keys() & MEANS:
        state.add(name, Total.of_floats(samples[name]))
    return state


def report(spec: Spec, state: State) -> Result:
    result = Result(headline=Headline("mean_score"))
    if spec.facts["labelled"]:
        result = scoring.report(state, spec.settings["scheme"])
        argmax = scoring.report(State(_argmax_part(state.tallies)), spec.settings["scheme"])
        result.metrics |= of_argmax(argmax.metrics, ARGMAX_METRICS)
        result.counts |= of_argmax(argmax.counts, ARGMAX_COUNTS) | {"changed_tokens": state.total("changed")}
        for row in argmax.tables.get("readings", []):
            result.tables["readings"].append(row | {"reading": f"argmax, {row['reading']}"})
    sequences = state.total("sequences")
    result.metrics["mean_score"] = state.mean("score", sequences)
    if spec.settings["marginals"]:
        result.metrics["mean_probability"] = state.mean("probability", sequences)
    result.counts = {"sequences": sequences, "tokens": state.total("tokens")} | result.counts
    if padded := state.total("padded"):
        message = f"Sequences that end in scores of {PADDING} for every tag: {padded:,}. If that is padding,"
        result.doubt(
            doubt(
                "padding",
                f"{message} leave it out with --labels, --lengths or --token-mask.",
                "--lengths FILE",
            )
        )
    if paths := state.total(THROUGH_ENDS):
        count = spec.facts["tags"]
        result.warnings.append(
            f"Paths that pass through the BOS or EOS tag (ids {count - 1} and {count - 2}): {paths:,}. "
            "If those are ordinary tags, drop --include-bos-eos-tag."
        )
    return result


def summarise(samples: Columns) -> Columns:
    summaries = {name: samples[name] for name in MEANS if name in samples}
    if "probability" in samples:  # its last bits vary with the batch, and must not reorder the draws
        summaries["probability"] = samples["probability"].astype(np.float32).astype(np.float64)
    if "wrong" in samples:
        summaries |= scoring.summarise(samples) | of_argmax(scoring.summarise(_argmax_part(samples)))
    return summaries


def statistic(spec: Spec, summaries: Columns) -> Statistic:
    scheme, labelled = spec.settings["scheme"], spec.facts["labelled"]
    scored = [scoring.statistic(part, scheme) for part in (summaries, _argmax_part(summaries)) if labelled]

    def metrics(weights: Array) -> dict[str, Array]:
        total = weights.sum(axis=1)
        means = {
            f"mean_{name}": ratio(weights @ summaries[name], total) for name in MEANS if name in summaries
        }
        return (scored[0](weights) | of_argmax(scored[1](weights), ARGMAX_METRICS) if scored else {}) | means

    return metrics
