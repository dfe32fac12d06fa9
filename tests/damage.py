"""Seeded ways to spoil a file."""

import numpy as np


def damaged_copies(content, count, alphabet=bytes(range(256)), seed=0):
    """By turns cut short, with a run of bytes missing, and with a few bytes replaced from `alphabet`."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        at = int(rng.integers(len(content)))
        if index % 4 == 0:
            yield content[:at]
        elif index % 4 == 1:
            yield content[:at] + content[at + int(rng.integers(1, 9)) :]
        else:
            spoilt = np.frombuffer(content, np.uint8).copy()
            places = rng.integers(len(content), size=rng.integers(1, 5))
            spoilt[places] = rng.choice(list(alphabet), len(places))
            yield spoilt.tobytes()
