"""single_label.py's counts and figures for many slices at once, to the same bits."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalcli.columns import Columns, flat, is_list, to_rows
from evalcli.kernels.groups import group
from evalcli.ragged import Array, offsets_of
from evalcli.result import Result
from evalcli.samples import Spec
from evalcli.state import Counts, State, Total
from evalcli.stats.counts import nullable, ratio
from evalcli.tasks.accuracy.classes import Sums, class_rows
from evalcli.tasks.accuracy.single_label import metrics_of
from evalcli.tasks.confusions import count_pairs_by

_AT_ONCE = 1024  # slices


def tally(spec: Spec, samples: Columns, codes: Array, count: int) -> Iterator[State]:
    ranks, top_k, totals = flat(samples["rank"]), spec.settings["top_k"], {}
    if is_list(samples["rank"]):
        totals["sequences"] = np.bincount(codes, minlength=count).tolist()
        codes = np.repeat(codes, samples["rank"].lengths)

    def counted(flags: Array) -> Array:
        return np.bincount(codes[flags], minlength=count)

    totals["tied"] = counted(flat(samples["tied"])).tolist()
    totals["by ties"] = counted(flat(samples["level"]) & (ranks < top_k[-1])).tolist()
    correct = np.stack([np.bincount(codes, ranks < k, count) for k in top_k], axis=1).astype(np.int64)
    for index, pairs in enumerate(count_pairs_by(codes, count, flat(samples["label"]), flat(samples["top"]))):
        nonzero = {name: Total(own[index]) for name, own in totals.items() if own[index]}
        yield State({"correct": Counts(correct[index]), "pairs": pairs, **nonzero})


def report(spec: Spec, states: Sequence[State]) -> Iterator[Result]:
    for start in range(0, len(states), _AT_ONCE):
        yield from _report(spec, states[start : start + _AT_ONCE])


def _report(spec: Spec, states: Sequence[State]) -> Iterator[Result]:
    top_k, (owners, ids, sums, squared_errors) = spec.settings["top_k"], _margins(spec, states)
    hits = np.array([state.counts("correct", len(top_k)) for state in states])
    totals = np.bincount(owners, sums.support, len(states)).astype(np.int64)
    counts = {"total": totals, **{f"correct_top{k}": own for k, own in zip(top_k, hits.T, strict=True)}}
    counts["tied"] = np.array([state.total("tied") for state in states])
    metrics = {f"top{k}": ratio(own, totals) for k, own in zip(top_k, hits.T, strict=True)}
    # Slices with equally many classes go together: padding would change the order of a sum.
    sizes = np.bincount(owners, minlength=len(states))
    starts = offsets_of(sizes)
    for size in set(sizes.tolist()):
        alike = np.flatnonzero(sizes == size)
        cells = starts[alike, None] + np.arange(size)
        own = Sums(*(each[cells] for each in sums))
        for name, values in metrics_of(spec, ids[cells], own, own.occurring, squared_errors[alike]).items():
            metrics.setdefault(name, np.zeros(len(states)))[alike] = values
    classes, bounds = class_rows(spec, ids, sums, None), starts.tolist()
    rows = zip(to_rows({name: nullable(own) for name, own in metrics.items()}), to_rows(counts), strict=True)
    for index, (figures, numbers) in enumerate(rows):
        yield Result(metrics=figures, counts=numbers, per_class=classes[bounds[index] : bounds[index + 1]])


def _margins(spec: Spec, states: Sequence[State]) -> tuple[Array, Array, Sums, Array]:
    """For each class of each slice in turn, the slice, class and sums; then each slice's squared error."""
    parts = [(index, *part) for index, state in enumerate(states) for part in state.keyed_parts("pairs")]
    indices, listed, amounts = zip(*parts, strict=True)
    slices, keys, counts = (
        np.repeat(indices, [*map(len, listed)]),
        np.concatenate(listed),
        np.concatenate(amounts),
    )
    labels, predictions = keys >> 32, keys & 0xFFFFFFFF
    side = spec.facts["classes"] or int(max(labels.max(initial=0), predictions.max(initial=0))) + 1
    cells = np.stack([slices * side + labels, slices * side + predictions])
    if spec.facts["classes"]:
        used = np.arange(len(states) * side)
    elif len(states) * side <= 4 * cells.size:
        used = np.flatnonzero(occurs := np.bincount(cells.ravel()) > 0)
        cells = (occurs.cumsum() - 1)[cells]
    else:
        firsts, places = group(cells.ravel())
        used, cells = cells.ravel()[firsts], places.reshape(2, -1)
    terms = (cells[0], counts * (labels == predictions)), (cells[1], counts), (cells[0], counts)
    sums = Sums(*(np.bincount(places, own, len(used)).astype(np.int64) for places, own in terms))
    squared_errors = np.bincount(slices, counts * (labels - predictions).astype(float) ** 2, len(states))
    return used // side, used % side, sums, squared_errors
