"""The four operators on one GPU. Any array may be on the host or already on that card."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from evalcli.kernels.backend import Backend, Confusion, Decoded, Ranks, Ties
from evalcli.kernels.cuda import launches
from evalcli.kernels.cuda.card import Call, Card
from evalcli.ragged import Array, Ragged


class CudaBackend(Backend):
    def __init__(self, card: Card) -> None:
        self.card = card
        self.name = card.name
        free, _ = card.device.mem_info
        # Room for a batch and its scratch on each of many threads. A power of two, as pinned blocks are.
        self.batch_bytes = 1 << min(max((free // 64).bit_length() - 1, 20), 26)

    def current(self) -> AbstractContextManager[object]:
        device: AbstractContextManager[object] = self.card.device
        return device

    def allocate(self, size: int) -> Array:
        return self.card.allocate(size)

    def rank(self, scores: Array, labels: Array, ties: Ties) -> Ranks:
        _require(labels.shape == scores.shape[:1], "a label for each row")
        if not len(scores):
            return Ranks.empty(0)
        _require(scores.shape[1] > 0, "at least one class")
        self.card.wait_for(scores, labels)
        scores = _at_most_64_bits(scores)

        def work(call: Call, rows: slice) -> Ranks:
            return launches.rank(call, scores[rows], labels[rows], ties)

        return Ranks(*_join(self.card.in_parts(work, slice(0, len(scores)), "row of scores")))

    def confusion(self, labels: Array, predictions: Array, classes: int, void: int | None) -> Confusion:
        _require(labels.shape == predictions.shape, "masks of one shape")
        if not labels.size:
            return Confusion(*np.zeros((4, 0), np.int64))
        self.card.wait_for(labels, predictions)
        hints = max(int(classes), 0), None if void is None else int(void)

        def work(call: Call, images: slice) -> Confusion:
            cells = launches.confusion(call, labels[images], predictions[images], *hints)
            return cells._replace(image=cells.image + images.start)

        return Confusion(*_join(self.card.in_parts(work, slice(0, len(labels)), "pair of masks")))

    def viterbi(
        self, emissions: Array, starts: Array, lengths: Array, transitions: Array, start: Array, end: Array
    ) -> Decoded:
        crf = transitions, start, end
        self.card.wait_for(emissions, starts, lengths, *crf)
        starts, lengths = (self.card.to_host(part).astype(np.int64) for part in (starts, lengths))
        tokens, tags = emissions.shape
        inside = (lengths > 0) & (starts >= 0) & (starts <= tokens - lengths) & (tags > 0)
        _require(bool((inside | (lengths == 0)).all()), "sequences within the emissions")
        _require([part.shape for part in crf] == [(tags, tags), (tags,), (tags,)], "a score for each move")

        def work(call: Call, part: slice) -> tuple[Array, Array]:
            return launches.viterbi(call, emissions, starts[part], lengths[part], *crf)

        paths, scores = _join(self.card.in_parts(work, slice(0, len(lengths)), "sequence"))
        return Decoded(Ragged.from_lengths(paths, lengths), scores)

    def nms(
        self, boxes: Array, scores: Array | None, classes: Array | None, offsets: Array, threshold: float
    ) -> Array:
        self.card.wait_for(boxes, scores, classes, offsets)
        offsets = self.card.to_host(offsets).astype(np.int64)
        columns = [column for column in (scores, classes) if column is not None]
        _require(boxes.shape[1:] == (4,), "four corners to a box")
        _require(all(column.shape == boxes.shape[:1] for column in columns), "a value for each box")
        _require(bool((np.diff(offsets, prepend=0, append=len(boxes)) >= 0).all()), "images within the boxes")
        scores = None if scores is None else _at_most_64_bits(scores)

        def work(call: Call, images: slice) -> Array:
            cuts = offsets[images.start : images.stop + 1]
            return launches.nms(call, boxes, scores, classes, cuts, float(threshold))

        return np.concatenate(self.card.in_parts(work, slice(0, len(offsets) - 1), "image's boxes"))


def _require(holds: bool, expected: str) -> None:
    """Kernels index memory by these sizes, so a caller's mistake must stop here."""
    if not holds:
        raise ValueError(f"The CUDA kernels expect {expected}.")


def _at_most_64_bits(scores: Array) -> Array:
    """A GPU has no long double. Only the order of scores matters, so their places stand in for them."""
    if scores.itemsize <= 8:
        return scores
    places = np.unique(scores, return_inverse=True)[1].reshape(scores.shape)
    return np.where(np.isnan(scores), np.nan, places)


def _join(parts: Sequence[Sequence[Any]]) -> Sequence[Array]:
    return parts[0] if len(parts) == 1 else [np.concatenate(column) for column in zip(*parts, strict=True)]
