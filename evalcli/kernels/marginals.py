"""Forward-backward in float64, over many sequences in step."""

from collections.abc import Callable

import numpy as np

from evalcli.kernels.backend import Crf
from evalcli.ragged import Array, Ragged, offsets_of, ranges

BLOCK = 1 << 18  # (sum, term) pairs at a time
TINY = 1e-250  # a sum below this may have lost its largest terms to underflow


def marginals(emissions: Array, starts: Array, paths: Ragged, crf: Crf) -> tuple[Array, Ragged]:
    """Each path's probability, and the marginal of each of its tags. The paths must be feasible.

    Sequence i starts at row `starts[i]` of `emissions` (tokens, N), and is as long as its path.
    """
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
    scores[first] += crf.start
    scores[last] += crf.end

    with np.errstate(divide="ignore", over="ignore"):
        forward, shifts = _forward(scores, running, crf.transitions)
        joint = forward + _backward(scores, running, crf.transitions)
        chosen = np.empty(len(token))
        chosen[token] = np.exp(joint[rows, tags] - _log_sum(joint))

        gains = scores[rows, tags] - shifts
        gains[~first] += crf.transitions[paths.values[token[~first] - 1], tags[~first]]
        gains[last] -= _log_sum(forward[last])
    probabilities = np.exp(np.minimum(np.bincount(sequence, gains, len(paths)), 0.0))
    return probabilities, paths.with_values(chosen)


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
