"""Counting, and setting aside, the rows whose label is ignored or missing."""

import numpy as np

from evalcli.inputs.batch import Batch
from evalcli.inputs.classes import IGNORED, MISSING
from evalcli.ragged import Array
from evalcli.samples import Samples


def counting(batch: Batch, labels: Array, skip: bool) -> Batch:
    batch = batch.counting("ignored", int(np.count_nonzero(labels == IGNORED)))
    return batch.counting("skipped", int(np.count_nonzero(labels == MISSING))) if skip else batch


def set_aside(batch: Batch, labels: Array, skip: bool) -> tuple[Batch, Samples | None]:
    """The rows to score, and any others: those whose entry in `labels` is IGNORED or MISSING."""
    batch = counting(batch, labels, skip)
    if labels.min() >= 0:
        return batch, None
    return batch.take(np.flatnonzero(labels >= 0)), batch.take(np.flatnonzero(labels < 0)).typed(Samples)
