"""The one signature of each operator."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from evalcli.ragged import Array, Ragged

Ties: TypeAlias = Literal["first", "last", "optimistic", "pessimistic"]

LONG_SEQUENCE = 4096  # longer ones are decoded in float64: float32 sums get too coarse


class Ranks(NamedTuple):
    """A row that holds a NaN has rank -1, no tie, and its label on top."""

    rank: Array  # (N,) int32: the classes that outrank the label
    tied: Array  # (N,) bool: another class equals the label's score
    top: Array  # (N,) int32: the label at rank 0, else the best other class (the last of equals under "last")

    @classmethod
    def empty(cls, rows: int) -> "Ranks":
        return cls(np.empty(rows, np.int32), np.empty(rows, bool), np.empty(rows, np.int32))


class Confusion(NamedTuple):
    """The cells above 0, sorted by image, label and prediction. All int64."""

    image: Array
    label: Array
    prediction: Array
    count: Array  # type: ignore[assignment]  # hides tuple.count


class Decoded(NamedTuple):
    paths: Ragged  # of int32; zeros where the score is not finite
    scores: Array  # (B,) float64: NaN if an emission or a sum is NaN or +inf, -inf if no path is feasible


class Crf(NamedTuple):
    """The scores of moves, contiguous and in the precision of the sums."""

    transitions: Array  # (N, N) as [from, to]
    start: Array  # (N,)
    end: Array  # (N,)

    @classmethod
    def cast(cls, transitions: Array, start: Array, end: Array, precision: type[np.floating]) -> "Crf":
        largest = np.finfo(precision).max  # rounding must not bring in +inf
        with np.errstate(over="ignore"):
            parts = [np.ascontiguousarray(part, precision) for part in (transitions, start, end)]
        return cls(*(np.minimum(part, largest) for part in parts))


def precisions(emissions: Array, lengths: Array) -> Iterator[tuple[type[np.floating], Array]]:
    """Each precision that Viterbi needs, with its non-empty sequences, longest first."""
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    narrow = emissions.dtype.kind == "f" and emissions.itemsize <= 4
    wide = np.count_nonzero(lengths > LONG_SEQUENCE) if narrow else len(order)
    if wide:
        yield np.float64, order[:wide]
    if wide < len(order):
        yield np.float32, order[wide:]


class Backend(ABC):
    """Operators that are safe to call from many threads. Results are always on the host."""

    name: str
    batch_bytes: int = 1 << 21  # the batch size that suits it

    @property
    def on_gpu(self) -> bool:
        return self.name.startswith("cuda")

    def current(self) -> AbstractContextManager[object]:
        """Within this, the thread's own arithmetic on the caller's device arrays runs on their card."""
        return nullcontext()

    def allocate(self, size: int) -> Array:
        """Bytes for a reader to fill, in the memory that this back end takes fastest."""
        return np.empty(size, np.uint8)

    @abstractmethod
    def rank(self, scores: Array, labels: Array, ties: Ties) -> Ranks:
        """Rank each label (N,), in [0, C), among its scores (N, C) of any numeric type."""

    @abstractmethod
    def confusion(self, labels: Array, predictions: Array, classes: int, void: int | None) -> Confusion:
        """Count each pair of values in two (images, pixels) arrays of any integer or bool types.

        Every value is counted as it is, in range or not. `classes` and `void` are hints for speed:
        most values lie in [0, classes) or equal `void`.
        """

    @abstractmethod
    def viterbi(
        self, emissions: Array, starts: Array, lengths: Array, transitions: Array, start: Array, end: Array
    ) -> Decoded:
        """Decode sequence i from `emissions[starts[i] : starts[i] + lengths[i]]`; other rows are padding.

        `emissions` is (tokens, N), `transitions` (N, N) as [from, to], `start` and `end` (N,); the last
        three hold no NaN or +inf. Sums are in float32 for float16 and float32 emissions of up to
        `LONG_SEQUENCE` tokens, and else in float64.
        """

    @abstractmethod
    def nms(
        self, boxes: Array, scores: Array | None, classes: Array | None, offsets: Array, threshold: float
    ) -> Array:
        """The int64 indices of the boxes kept, image by image, best first across an image's classes.

        `boxes` is (N, 4), finite and ordered xyxy; `scores` (N,) holds no NaN; `classes` (N,) is any
        integers; image i is `offsets[i]:offsets[i + 1]`.
        """
