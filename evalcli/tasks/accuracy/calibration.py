"""Expected calibration error and log loss."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evalcli.columns import Columns, to_host
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.ragged import Array
from evalcli.result import Result
from evalcli.samples import Where
from evalcli.state import Counts, State, Total
from evalcli.stats.counts import ratio, weighted_sums

EPSILON = float(np.finfo(np.float64).eps)
_SUM_TOLERANCE = 0.02  # beyond any rounding to 16 bits or a few decimals
_ROUNDING = 1e-6
_LIMB = 2.0**26  # confidences are summed exactly, as two integers of this size


def from_confidence(values: Array, where: Where) -> Array:
    """As float64 from 0 to 1."""
    values = to_host(values)
    if (bad := ~((values >= 0) & (values <= 1 + _ROUNDING))).any():
        fault = f"{where(int(bad.argmax()))}: {values[bad][0]:.6g} is not a probability from 0 to 1."
        raise InputError(f"{fault} --calibration needs a confidence in that range.")
    return np.asarray(np.minimum(values, 1, dtype=np.float64))


def from_scores(scores: Array, labels: Array, top: Array, settings: dict[str, Any]) -> Columns:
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
        "unnormalised": np.abs(probabilities.sum(axis=1) - 1) > _SUM_TOLERANCE,
    }


def _bin_of(confidence: Array, bins: int) -> Array:
    """Bins are closed on the right, and the first also holds 0."""
    return np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], confidence, side="left")


def tally(tokens: Columns, bins: int) -> State:
    places = _bin_of(tokens["confidence"], bins)
    low, high = np.modf(tokens["confidence"] * _LIMB)
    columns = (None, tokens["rank"] == 0, high, np.round(low * _LIMB))
    state = State({"bins": Counts(np.array([np.bincount(places, column, bins) for column in columns]))})
    if "loss" in tokens:
        state.add("loss", Total.of_floats(tokens["loss"]))
        state.add("unnormalised", Total(int(tokens["unnormalised"].sum())))
    return state


def report(result: Result, state: State, bins: int, has_loss: bool) -> None:
    rows, correct, high, low = state.counts("bins", (4, bins))
    confidence, total = (high + low / _LIMB) / _LIMB, int(rows.sum())
    result.metrics["ece"] = float(np.abs(correct - confidence).sum() / total) if total else None
    if has_loss:
        result.metrics["log_loss"] = state.mean("loss", total)
    result.tables["calibration"] = [
        {
            "above": index / bins,
            "up_to": (index + 1) / bins,
            "count": int(rows[index]),
            "confidence": float(confidence[index] / rows[index]),
            "accuracy": float(correct[index] / rows[index]),
        }
        for index in np.flatnonzero(rows).tolist()
    ]
    if unnormalised := state.total("unnormalised"):
        message = f"The probabilities of {unnormalised:,} rows do not add up to 1;"
        result.doubt(doubt("unnormalised", f"{message} they were taken as they are.", "--score-type logits"))


def statistic(tokens: Columns, sample: Array, bins: int) -> Callable[[Array, Array], dict[str, Array]]:
    """A function of the sample weights and of the weighted number of rows."""
    excess = (tokens["rank"] == 0) - tokens["confidence"]
    gaps = weighted_sums(sample, _bin_of(tokens["confidence"], bins), excess, bins)
    losses = weighted_sums(sample, np.zeros_like(sample), tokens["loss"], 1) if "loss" in tokens else None

    def metrics(weights: Array, total: Array) -> dict[str, Array]:
        ece = {"ece": ratio(np.abs(gaps(weights)).sum(-1), total)}
        return ece | ({"log_loss": ratio(losses(weights)[:, 0], total)} if losses else {})

    return metrics
