"""Forward-backward in float64, over many sequences in step."""

from collections.abc import Callable

import numpy as np

from evalcli.kernels.backend import Crf
from evalcli.ragged import Array, Ragged, offsets_of, ranges

BLOCK = 1 << 18  # (sum, term) pairs at a time
TINY = 1e-250  # a sum below this may have lost its largest terms to underflow
LONG = 1 << 13  # tokens, beyond which a sequence is cut into chunks that go in step
CHUNK = 1 << 8
FEW_TAGS = 24  # joining the chunks multiplies the work by the number of tags


def marginals(emissions: Array, starts: Array, paths: Ragged, crf: Crf) -> tuple[Array, Ragged]:
    """Each path's log-probability, and the marginal of each of its tags. The paths must be feasible.

    Sequence i starts at row `starts[i]` of `emissions` (tokens, N), and is as long as its path.
    """
    long = (paths.lengths > LONG) & (len(crf.start) <= FEW_TAGS)
    short = np.repeat(~long, paths.lengths)
    chosen = np.empty(len(paths.values))
    ends = (np.broadcast_to(scores, (len(paths), len(scores))) for scores in (crf.start, crf.end))
    logs, chosen[short] = _in_step(emissions, starts, paths.where(short), crf.transitions, *ends)
    for index in np.flatnonzero(long):
        tokens = slice(*paths.offsets[index : index + 2])
        path = paths.values[tokens]
        logs[index], chosen[tokens] = _in_chunks(emissions[starts[index] :][: len(path)], path, crf)
    return logs, paths.with_values(chosen)


def _in_chunks(emissions: Array, path: Array, crf: Crf) -> tuple[float, Array]:
    """One long sequence. A chunk's start and end scores stand for all that lies before and after it."""
    transitions, tags = crf.transitions, len(crf.start)
    bounds = np.append(np.arange(0, len(path), CHUNK), len(path))
    count, group = len(bounds) - 1, max(1, BLOCK // (CHUNK * tags))
    start, end = np.empty((2, count, tags))
    start[0], end[-1], log_total = crf.start, crf.end, 0.0
    with np.errstate(divide="ignore"):
        whole = emissions[: bounds[-2]].reshape(-1, CHUNK, tags)
        parts = [whole[first : first + BLOCK // tags**2] for first in range(0, count - 1, BLOCK // tags**2)]
        crossings = np.concatenate(
            [_crossings(part, transitions) for part in [*parts, emissions[None, bounds[-2] :]]]
        )
        for chunk in range(count):
            reached = _log_sum(crossings[chunk].T + start[chunk])
            log_total += (shift := reached.max())
            if chunk + 1 < count:
                start[chunk + 1] = _log_sum(transitions.T + (reached - shift))
        log_total += _log_sum((reached - shift + crf.end)[None])[0]
        for chunk in range(count - 1, 0, -1):
            onward = _log_sum(crossings[chunk] + end[chunk])
            end[chunk - 1] = _log_sum(transitions + (onward - onward.max()))

    chosen = np.empty(len(path))
    for first in range(0, count, group):
        edges, chunks = bounds[first : first + group + 1], slice(first, first + group)
        tokens = slice(edges[0], edges[-1])
        pieces = Ragged(path[tokens], edges - edges[0])
        chosen[tokens] = _in_step(emissions, edges[:-1], pieces, transitions, start[chunks], end[chunks])[1]
    score = emissions[np.arange(len(path)), path].sum(dtype=np.float64)
    score += transitions[path[:-1], path[1:]].sum()
    return float(min(score + crf.start[path[0]] + crf.end[path[-1]] - log_total, 0.0)), chosen


def _crossings(chunks: Array, transitions: Array) -> Array:
    """From (chunks, tokens, N), the log-weights (chunks, N, N) of all paths from a first tag to a last."""
    advance, tags = _log_product(transitions), len(transitions)
    weights: Array = np.log(np.eye(tags)) + chunks[:, 0, None]
    for t in range(1, chunks.shape[1]):
        rows = weights.reshape(-1, tags)
        shift = _finite_max(rows)[:, None]
        weights = (advance(rows - shift) + shift).reshape(weights.shape) + chunks[:, t, None]
    return weights


def _in_step(
    emissions: Array, starts: Array, paths: Ragged, transitions: Array, start: Array, end: Array
) -> tuple[Array, Array]:
    """Each sequence has its own row of `start` and of `end`."""
    lengths = paths.lengths
    order = np.argsort(-lengths, kind="stable")
    running = np.searchsorted(-lengths[order], -np.arange(lengths.max(initial=0)))  # (steps,)
    # Tokens are laid out step by step, so that each step works on consecutive rows.
    step = np.repeat(np.arange(len(running)), running)
    sequence = order[ranges(np.zeros_like(running), running)]
    token = paths.offsets[sequence] + step
    scores = emissions[starts[sequence] + step].astype(np.float64)
    tags, rows = paths.values[token], np.arange(len(token))
    first, last = step == 0, step == lengths[sequence] - 1
    scores[first] += start[sequence[first]]
    scores[last] += end[sequence[last]]

    with np.errstate(divide="ignore", over="ignore"):
        forward, shifts = _forward(scores, running, transitions)
        joint = forward + _backward(scores, running, transitions)
        chosen = np.empty(len(token))
        chosen[token] = np.exp(joint[rows, tags] - _log_sum(joint))

        gains = scores[rows, tags] - shifts
        gains[~first] += transitions[paths.values[token[~first] - 1], tags[~first]]
        gains[last] -= _log_sum(forward[last])
    return np.minimum(np.bincount(sequence, gains, len(paths)), 0.0), chosen


def _forward(scores: Array, running: Array, transitions: Array) -> tuple[Array, Array]:
    """Log-weights (tokens, N) of the paths up to each tag, less the shifts that keep their maximum 0."""
    advance, rows = _log_product(transitions), offsets_of(running)
    weights, shifts = scores.copy(), np.empty(len(scores))
    for t in range(len(running)):
        here = weights[rows[t] : rows[t + 1]]
        if t:
            here += advance(weights[rows[t - 1] : rows[t - 1] + len(here)])
        shifts[rows[t] : rows[t + 1]] = shift = here.max(axis=1)
        here -= shift[:, None]
    return weights, shifts


def _backward(scores: Array, running: Array, transitions: Array) -> Array:
    """Log-weights (tokens, N) of the paths onward from each tag, up to a constant for each token."""
    retreat, rows = _log_product(transitions.T), offsets_of(running)
    weights = np.zeros_like(scores)
    for t in range(len(running) - 1, 0, -1):
        ahead = weights[rows[t] : rows[t + 1]] + scores[rows[t] : rows[t + 1]]
        weights[rows[t - 1] : rows[t - 1] + len(ahead)] = retreat(ahead - ahead.max(axis=1, keepdims=True))
    return weights


def _log_product(matrix: Array) -> Callable[[Array], Array]:
    """A function of `logs` (B, N), whose rows have the maximum 0: log(exp(logs) @ exp(matrix))."""
    shift = _finite_max(matrix.T)
    factors = np.exp(matrix - shift)
    step = max(1, BLOCK // len(matrix))

    def product(logs: Array) -> Array:
        sums = np.exp(logs) @ factors
        result: Array = np.log(sums) + shift
        if sums.min() < TINY:
            rows, columns = np.nonzero(sums < TINY)
            for first in range(0, len(rows), step):
                row, column = rows[first : first + step], columns[first : first + step]
                result[row, column] = _log_sum(logs[row] + matrix.T[column])
        return result

    return product


def _finite_max(logs: Array) -> Array:
    largest = logs.max(axis=1)
    return np.where(largest == -np.inf, 0.0, largest)


def _log_sum(logs: Array) -> Array:
    shift = _finite_max(logs)
    return np.asarray(np.log(np.exp(logs - shift[:, None]).sum(axis=1)) + shift)
