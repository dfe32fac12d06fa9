"""Holm's correction, which bounds the chance that any of several tests is significant by luck."""

from collections.abc import Sequence

import numpy as np


def adjusted(p_values: Sequence[float | None]) -> list[float | None]:
    """Those that are None are no tests."""
    tested = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    steps = np.maximum.accumulate([p * (len(tested) - rank) for rank, (p, _) in enumerate(tested)])
    found = {place: min(float(step), 1.0) for (_, place), step in zip(tested, steps, strict=True)}
    return [found.get(place) for place in range(len(p_values))]
