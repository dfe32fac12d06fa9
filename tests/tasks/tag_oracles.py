"""Slow, obvious tagging: spans written out in each scheme, and sums over every path."""

from itertools import product

import numpy as np

# The letters of a span's first, inner, last and only token.
SHAPES = {
    "io": "IIII",
    "iob1": "IIII",
    "bio": "BIIB",
    "ioe1": "IIII",
    "ioe2": "IIEE",
    "bioes": "BIES",
    "bilou": "BILU",
    "bmes": "BMES",
}


def encode(spans, length, scheme):
    """Tags for (start, stop, type) spans."""
    first, inner, last, only = SHAPES[scheme]
    tags = ["O"] * length
    for start, stop, kind in spans:
        letters = [only] if stop - start == 1 else [first, *inner * (stop - start - 2), last]
        if scheme == "iob1" and any(other[1:] == (start, kind) for other in spans):
            letters[0] = "B"
        if scheme == "ioe1" and any(other[::2] == (stop, kind) for other in spans):
            letters[-1] = "E"
        tags[start:stop] = [f"{letter}-{kind}" for letter in letters]
    return tags


def tag_names(scheme, types):
    letters = dict.fromkeys(SHAPES[scheme] + {"iob1": "B", "ioe1": "E"}.get(scheme, ""))
    return ["O", *(f"{letter}-{kind}" for kind in types for letter in letters)]


def all_span_sets(length, types, start=0):
    if start == length:
        yield []
        return
    yield from all_span_sets(length, types, start + 1)
    for stop, kind in product(range(start + 1, length + 1), types):
        for rest in all_span_sets(length, types, stop):
            yield [(start, stop, kind), *rest]


def legal_sequences(length, types, scheme):
    return {tuple(encode(spans, length, scheme)) for spans in all_span_sets(length, types)}


def random_spans(rng, length, types):
    spans, start = [], 0
    while start < length:
        stop = min(length, start + int(rng.integers(1, 4)))
        if rng.random() < 0.5:
            spans.append((start, stop, str(rng.choice(types))))
        start = stop
    return spans


def path_scores(emissions, transitions, start, end):
    """Every path, and its score."""
    length, count = emissions.shape
    paths = np.array(list(product(range(count), repeat=length)))
    scores = emissions[np.arange(length), paths].sum(axis=1, dtype=np.float64)
    return paths, scores + transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1) + start[paths[:, 0]] + end[
        paths[:, -1]
    ]
