"""Expected calibration error and log loss."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from evalcli.columns import Columns, take, to_host, to_rows
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.ragged import Array
from evalcli.result import Result
from evalcli.samples import ROUNDING, SUM_TOLERANCE, Scores, Where
from evalcli.state import Counts, State, Total
from evalcli.stats.counts import nullable, ratio, weighted_sums
from evalcli.stats.fixed_point import read_sums, sums_by_key

EPSILON = float(np.finfo(np.float64).eps)
_LIMB = 2.0**26  # confidences are summed exactly, as two integers of this size
_WEIGHTED = ("bin weights", "right bin weights", "confident bin weights")


def observe(batch: Scores, top: Array, settings: dict[str, Any]) -> Columns:
    if "score_type" in settings:
        return _from_scores(batch.predictions, batch.labels, top, settings)
    return {} if batch.confidence is None else {"confidence": _from_confidence(batch.confidence, batch.where)}


def _from_confidence(values: Array, where: Where) -> Array:
    """As float64 from 0 to 1."""
    values = to_host(values)
    if (bad := ~((values >= 0) & (values <= 1 + ROUNDING))).any():
        fault = f"{where(int(bad.argmax()))}: {values[bad][0]:.6g} is not a probability from 0 to 1."
        raise InputError(f"{fault} --calibration needs a confidence in that range.")
    return np.asarray(np.minimum(values, 1, dtype=np.float64))


def _from_scores(scores: Array, labels: Array, top: Array, settings: dict[str, Any]) -> Columns:
    """Each row's confidence in its top class, and its loss. One score a row is the positive class's."""
    binary, positive = scores.shape[1] == 1, settings.get("positive_class", 1)
    if settings["score_type"] == "logits":
        logits = np.clip(to_host(scores).astype(np.float64), -1e300, 1e300)
        logits = np.hstack([np.zeros_like(logits), logits]) if binary else logits
        probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    else:
        probabilities = np.minimum(to_host(scores), 1, dtype=np.float64)
        probabilities = np.hstack([1 - probabilities, probabilities]) if binary else probabilities
    rows, probabilities = np.arange(len(labels)), probabilities if positive else probabilities[:, ::-1]
    return {
        "confidence": probabilities[rows, top],
        "loss": -np.log(np.clip(probabilities[rows, labels], EPSILON, 1 - EPSILON)),
        "unnormalised": np.abs(probabilities.sum(axis=1) - 1) > SUM_TOLERANCE,
    }


def _bin_of(confidence: Array, bins: int) -> Array:
    """Bins are closed on the right, and the first also holds 0."""
    return np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], confidence, side="left")


def tally(tokens: Columns, bins: int) -> State:
    places, right = _bin_of(tokens["confidence"], bins), tokens["rank"] == 0
    low, high = np.modf(tokens["confidence"] * _LIMB)
    columns = (None, right, high, np.round(low * _LIMB))
    state = State({"bins": Counts(np.array([np.bincount(places, column, bins) for column in columns]))})
    if "weight" in tokens:
        for name, values in zip(_WEIGHTED, (1, right, tokens["confidence"]), strict=True):
            state.add(name, sums_by_key(places, tokens["weight"] * values))
    if "loss" in tokens:
        state.add("loss", Total.of_floats(tokens["loss"] * tokens.get("weight", 1)))
        state.add("unnormalised", Total(int(tokens["unnormalised"].sum())))
    return state


def report(result: Result, state: State, settings: dict[str, Any]) -> None:
    bins = settings["bins"]
    rows, correct, high, low = state.counts("bins", (4, bins))
    amounts, confidence = rows, (high + low / _LIMB) / _LIMB
    if weighted := "weights" in settings:
        amounts, correct, confidence = (read_sums(state, name, np.arange(bins)) for name in _WEIGHTED)
    total = Fraction(amounts.sum().item())
    result.metrics["ece"] = float(np.abs(correct - confidence).sum() / float(total)) if total else None
    if "score_type" in settings:
        result.metrics["log_loss"] = state.mean("loss", total)
    columns = {"above": np.arange(bins) / bins, "up_to": np.arange(1, bins + 1) / bins, "count": rows}
    columns |= {
        "confidence": nullable(ratio(confidence, amounts)),
        "accuracy": nullable(ratio(correct, amounts)),
    }
    columns |= {"weight": amounts} if weighted else {}
    result.tables["calibration"] = to_rows(take(columns, np.flatnonzero(rows)))
    if unnormalised := state.total("unnormalised"):
        message = f"The probabilities of {unnormalised:,} rows do not add up to 1;"
        result.doubt(doubt("unnormalised", f"{message} they were taken as they are.", "--score-type logits"))


def statistic(tokens: Columns, sample: Array, bins: int) -> Callable[[Array, Array], dict[str, Array]]:
    """A function of the sample weights and of the weighted number of rows."""
    weight = tokens.get("weight", 1)
    excess = weight * ((tokens["rank"] == 0) - tokens["confidence"])
    gaps = weighted_sums(sample, _bin_of(tokens["confidence"], bins), excess, bins)
    losses = (
        weighted_sums(sample, np.zeros_like(sample), weight * tokens["loss"], 1) if "loss" in tokens else None
    )

    def metrics(weights: Array, total: Array) -> dict[str, Array]:
        ece = {"ece": ratio(np.abs(gaps(weights)).sum(-1), total)}
        return ece | ({"log_loss": ratio(losses(weights)[:, 0], total)} if losses else {})

    return metrics
