"""The scores of one object: how many of a list of thresholds each exceeds."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct

from evalcli.columns import to_host
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.inputs.masks.pixels import Aligned
from evalcli.inputs.masks.score_kinds import ROUNDING, Kind, find_kind, is_softmax
from evalcli.inputs.masks.stacks import VOID, Stack
from evalcli.inputs.reading import Resolver
from evalcli.ragged import Array
from evalcli.result import Doubt
from evalcli.samples import Pixels
from evalcli.settings.mean_iou import MeanIouSettings

SWEPT = tuple(step / 20 for step in range(1, 20))
_BLOCK = 1 << 17  # pixels that stay in the cache while they meet every threshold


class Thresholds(Struct, frozen=True):
    kind: Kind
    swept: tuple[float, ...]  # ascending probabilities
    decision: float  # one of them
    ignore: int | None

    def scores(self, pair: Aligned) -> Stack:
        """The object's alone, on the host."""
        stack, axis = pair.predictions._replace(values=to_host(pair.predictions.values)), pair.class_axis
        if axis is None:
            return stack
        if self.kind == "logits":
            background, own = (stack.channel(axis, index) for index in (0, 1))
            with np.errstate(invalid="ignore"):
                return own._replace(values=np.subtract(own.values, background.values, dtype=np.float64))
        if not (fits := is_softmax(pair)).all():
            fault = "the two scores of a pixel are not probabilities that add up to 1"
            raise InputError(f"{stack.first(~fits)}: {fault}. If they are logits, pass --score-type logits.")
        return stack.channel(axis, 1)

    def pixels(self, stack: Stack, labels: Stack, doubts: list[Doubt]) -> Pixels:
        """Each one's level: how many thresholds it exceeds, and one more for a grey of 255."""
        stack = self._checked(stack, labels, doubts)
        values, cuts = stack.values.reshape(-1), self._cuts(stack.values.dtype)
        levels = np.zeros(values.size, np.uint8)
        for start in range(0, values.size, _BLOCK):
            block = values[start : start + _BLOCK].astype(cuts.dtype, copy=False)
            own, above = levels[start : start + _BLOCK], np.empty(len(block), bool)
            for cut in cuts:
                own += np.greater(block, cut, out=above).view(np.uint8)
        decision = self.swept.index(self.decision)
        return Pixels(levels.reshape(len(stack.values), -1), lambda own: (own > decision).astype(np.int64))

    def _cuts(self, stored: np.dtype[Any]) -> Array:
        """The thresholds as values that the scores are compared with, in a type that holds both."""
        wide = np.result_type(stored, np.float32)
        if self.kind == "logits":
            exact = np.array([math.log(share / (1 - share)) for share in self.swept])
            cuts = exact.astype(wide)
            return np.where(cuts > exact, np.nextafter(cuts, -np.inf), cuts)
        if stored.kind in "iu":
            highest_below = np.searchsorted(np.arange(256) / 255, self.swept, "right") - 1
            return np.array([*highest_below, 254], np.uint8)
        # In the scores' own precision, as NumPy and PyTorch compare: a float32 0.3 is not above 0.3.
        return np.array(self.swept, stored if stored.kind == "f" else wide).astype(wide)

    def _checked(self, stack: Stack, labels: Stack, doubts: list[Doubt]) -> Stack:
        """Within its range, and with the lowest score where a float is missing."""
        values, nodata, is_grey = stack.values, stack.header.nodata, stack.values.dtype.kind in "iu"
        low, high = values.min(), values.max()
        if low != low or (nodata and low <= nodata <= high):
            true = to_host(labels.values).reshape(values.shape)
            missing = (values != values) | (values == nodata)
            if (scored := missing & (true != VOID) & (true != self.ignore)).any():
                if nodata is None or (nodata == nodata and low != low):
                    raise InputError(f"{stack.first(scored)}: a score is NaN.")
                read = "a probability" if is_grey else "the background"
                message = f"The predictions' files say that {nodata:g} marks no data. It was read as {read}."
                doubts.append(doubt("nodata", message))
            if not (is_grey and self.kind != "logits" and 0 < (nodata or 0) <= 255):
                values = np.where(missing, -np.inf if self.kind == "logits" else values.dtype.type(0), values)
                stack, low, high = stack._replace(values=values), values.min(), values.max()
        if self.kind != "logits":
            self._check_range(stack, float(low), float(high))
        if self.kind == "grey" and _holds_a_mask(values, labels):
            message = "Among grey probabilities, an image of 0 and 1 fits its label, and was read as empty."
            doubts.append(doubt("mask-scores", f"{message} If it is a mask, save its object as 255."))
        return stack

    def _check_range(self, stack: Stack, low: float, high: float) -> None:
        is_grey = stack.values.dtype.kind in "iu"
        if self.kind == "probabilities" and is_grey and high:
            fault = "holds whole numbers, but earlier predictions are floats. Save them all in one way"
            raise InputError(f"{stack.where(0)} {fault}.")
        least, most = (0, 255) if is_grey else (-ROUNDING, 1 + ROUNDING)
        if low < least or high > most:
            value, remedy = low if low < least else high, "--score-type logits"
            advice = f"If they are logits, pass {remedy}" + "; if not, divide them by their scale" * (
                low >= 0
            )
            raise InputError(
                f"{stack.first(stack.values == value)}: a prediction is {value:.6g}; expected a mask of 0 "
                f"and 1 or 255, or probabilities from 0 to {255 if is_grey else 1}. {advice}.",
                *[remedy] * (low < 0),
            )


def choose_thresholds(
    resolver: Resolver, settings: MeanIouSettings, pairs: Iterable[Aligned], ignore: int | None
) -> Thresholds | None:
    """None for predictions that are masks."""
    asked, decision = "masks" if settings.prediction_map else settings.score_type, settings.threshold
    kind: Kind = asked if asked == "masks" or asked == "logits" else find_kind(pairs, asked != "auto")
    resolver.setting("score_type", "probabilities" if kind == "grey" else kind, "values", "predictions")
    if kind == "masks":
        if settings.decision_threshold is not None:
            resolver.warnings.append("The predictions are masks, so --decision-threshold changes nothing.")
        return None
    if kind == "logits" and decision in (0, 1):
        raise InputError("The predictions are logits, so --decision-threshold must lie between 0 and 1.")
    resolver.setting("decision_threshold", decision, "default")
    return Thresholds(kind, tuple(sorted({*SWEPT, decision})), decision, ignore)


def _holds_a_mask(values: Array, labels: Stack) -> bool:
    """Whether some image holds only 0 and 1, and most of its ones lie on the object."""
    found, true = (each.reshape(len(each), -1) for each in (values, to_host(labels.values)))
    images = () if labels.is_slab else np.flatnonzero(found.max(axis=1) == 1)
    return any(np.mean(true[image][found[image] == 1] != 0) > 0.5 for image in images)
