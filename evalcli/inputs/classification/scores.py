"""Checking a batch's scores, and bringing them into the form that is scored."""

from typing import NamedTuple

import numpy as np

from evalcli.columns import to_host
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.ragged import Array, Ragged
from evalcli.result import Doubt
from evalcli.samples import ROUNDING, SUM_TOLERANCE, Where


class Bounds(NamedTuple):
    """The scores are taken for probabilities."""

    remedy: str
    needed: bool = True  # if not, the figures that were asked for hold for any scores

    def check(self, scores: Array, where: Where) -> list[Doubt]:
        scores = to_host(scores)
        if not (bad := (scores < 0) | (scores > 1 + ROUNDING)).any():
            return []
        if self.needed:
            fault = f"{where(int(bad.any(axis=1).argmax()))}: {scores[bad][0]:.6g} is not a probability"
            raise InputError(f"{fault} from 0 to 1. For logits, pass {self.remedy}.", self.remedy)
        message = (
            "The scores are not probabilities. The AUROC, the average precision and the thresholds that were "
            "found hold; the other figures are those at 0.5. For logits, pass --score-type logits."
        )
        return [doubt("threshold", message, "--decision-threshold X")]


def without_nan(scores: Array, where: Where) -> Array:
    if np.isnan(scores).any():
        raise InputError(f"{where(int(np.isnan(scores).any(1).argmax()))}: a score is NaN.")
    return scores


def one_of_two(scores: Array, positive: int, logits: bool, where: Where) -> Array:
    """Two classes' scores as (rows, 1): the positive's probability, or the lead of its logit."""
    scores = to_host(scores)
    if logits:
        with np.errstate(invalid="ignore"):
            return np.asarray(np.subtract(scores[:, [positive]], scores[:, [1 - positive]], dtype=np.float64))
    if (bad := ~(np.abs(without_nan(scores, where).sum(axis=1) - 1) <= SUM_TOLERANCE)).any():
        fault = f"{where(int(bad.argmax()))}: the two classes' scores do not add up to 1"
        raise InputError(
            f"{fault}, so neither can stand for both. For logits, pass --score-type logits.",
            "--score-type logits",
        )
    return scores[:, [positive]]


def by_class(classes: Ragged, scores: Array, count: int, where: Where, complete: bool) -> Array:
    """Listed classes' scores as (rows, count). Unless all must be there, an absent one scores -inf."""
    found = np.full((len(classes), count), np.nan, np.result_type(scores.dtype, np.float16))
    found[classes.owners(), classes.values] = scores
    absent = np.isnan(found)
    if (bad := count - absent.sum(axis=1) != classes.lengths).any():
        raise InputError(f"{where(int(bad.argmax()))}: a class is listed twice, or its score is NaN.")
    if complete and absent.any():
        row = int(absent.any(axis=1).argmax())
        raise InputError(
            f"{where(row)}: {classes.lengths[row]:,} of {count:,} classes have a score; --auc needs all."
        )
    found[absent] = -np.inf
    return found
