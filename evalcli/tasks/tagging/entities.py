"""Entity scores, for span-f1 and viterbi alike.

The scheme may be known only once all the gold tags are read, so the strict reading is counted in every one.
Entities that were not read from tags have no moves or prefixes, and only the lenient reading.
"""

from collections.abc import Sequence

import numpy as np

from evalcli import schemes
from evalcli.columns import Columns, take, to_rows
from evalcli.kernels.digest import digest
from evalcli.kernels.spans import MOVES, Paired, paired_tags
from evalcli.ragged import Array, Ragged, Strings
from evalcli.result import Headline, Result, Row
from evalcli.schemes import ALLOWED, CLOSES, OPENS, PREFIXES, SCHEMES, TagSet
from evalcli.state import Counts, Keyed, State
from evalcli.stats.counts import defined, mean_where, precision_recall_f1, weighted_sums
from evalcli.tasks.confusions import most_confused
from evalcli.tasks.task import Statistic

Types = tuple[Array, Strings]  # codes, and the names that they stand for

SIDES = ("gold", "predicted")
ROLES = (*SIDES, "correct")
KINDS = ("correct", "wrong_type", "wrong_boundary", "missed", "spurious")
CORRECT, WRONG_TYPE, WRONG_BOUNDARY, MISSED, SPURIOUS = range(len(KINDS))
START, STOP, ENTER, LEAVE = range(4)  # of a span; an absent one is all 0
READINGS = 1 + len(SCHEMES)  # the lenient one, then each scheme's strict one
UNTYPED = "_"  # the type of bare B and I tags

_BITS = (np.arange(1 << READINGS)[:, None] >> np.arange(READINGS)) & 1
# The readings, as bits, in which a move opens or closes a span.
_OPENED, _CLOSED = (1 + (2 << np.arange(len(SCHEMES))) @ table for table in (OPENS, CLOSES))
_IN_ROLE = [np.kron(own, _BITS) for own in np.eye(len(ROLES), dtype=np.int64)]
# An error belongs to its gold type, if it has one.
_OF_SIDE = [np.diag((np.arange(len(KINDS)) == SPURIOUS) == side).astype(np.int64) for side in (0, 1)]
_TO_OUTSIDE = np.array([after == "O" for _, after, _ in MOVES])
_TELLING = sum(1 << PREFIXES.index(prefix) for prefix in PREFIXES if prefix not in "OI")


def observe(gold: Ragged, gold_tags: TagSet, predicted: Ragged, predicted_tags: TagSet) -> Columns:
    """The pairs of entities in tags, and `prefixes` (sentences, side), with a bit for each that is used."""
    types = dict.fromkeys(["", *gold_tags.type_names, *predicted_tags.type_names])
    ids = {name: index for index, name in enumerate(types)}

    def meaning(tags: TagSet) -> Array:
        shared = np.array([ids[name] for name in tags.type_names], np.int32)
        return np.stack([tags.letters, shared[tags.types], 1 << tags.prefixes], axis=1, dtype=np.int32)

    meanings = [meaning(gold_tags), meaning(predicted_tags)]
    pairs, prefixes = paired_tags([gold.values, predicted.values], meanings, gold.offsets)
    return columns_of(pairs, Strings.of(ids)) | {"prefixes": prefixes}


def columns_of(pairs: Paired, names: Strings) -> Columns:
    """For each sentence, its pairs' `kind`, their `spans` as `Paired` has them, and each side's type."""
    (true, guess), (true_type, guess_type) = pairs.bounds.swapaxes(0, 1), pairs.types.T
    bounds_agree = (true[:, START] == guess[:, START]) & (true[:, STOP] == guess[:, STOP])
    kind = np.where(bounds_agree, (true_type != guess_type) * WRONG_TYPE, WRONG_BOUNDARY)
    kind[guess_type < 0], kind[true_type < 0] = MISSED, SPURIOUS
    names = Strings(names.values, np.append(names.offsets, names.offsets[-1]))  # the last is an absent span's
    columns = {
        "kind": kind,
        "spans": pairs.bounds,
        "gold_type": names[true_type],
        "predicted_type": names[guess_type],
    }
    return {name: Ragged(values, pairs.offsets) for name, values in columns.items()}


def _counted(samples: Columns) -> list[Array]:
    """For each of `ROLES`, the readings that count each pair in it, as bits."""
    sides = []
    for spans in samples["spans"].values.swapaxes(0, 1):
        readings = (
            _OPENED.take(spans[:, ENTER]) & _CLOSED.take(spans[:, LEAVE]) if "prefixes" in samples else 1
        )
        sides.append(readings * (spans[:, STOP] > 0))
    return [*sides, (sides[0] & sides[1]) * (samples["kind"].values == CORRECT)]


def types_in(samples: Columns) -> list[Types]:
    """Of each pair, for each of `ROLES`."""
    gold, predicted = (samples[f"{side}_type"].values.factorize() for side in SIDES)
    return [gold, predicted, gold]


def by_type(types: Types, cells: Array, width: int, spread: Array) -> Keyed:
    """Count each type's `cells`, in [0, width), and multiply by `spread` (width, k)."""
    codes, distinct = types
    counts = np.bincount(codes * np.int64(width) + cells, minlength=len(distinct) * width)
    return Keyed(distinct, counts.reshape(len(distinct), width) @ spread)


def tally(samples: Columns) -> State:
    state, kind, spans, types = State(), samples["kind"].values, samples["spans"].values, types_in(samples)
    for own, readings, spread in zip(types, _counted(samples), _IN_ROLE, strict=True):
        state.add("types", by_type(own, readings, len(_BITS), spread))
    for own, spread in zip(types, _OF_SIDE, strict=False):
        state.add("kinds", by_type(own, kind, len(KINDS), spread))

    if "prefixes" in samples:  # a move between two spans is counted once, on entering the second
        entering, leaving = (
            np.array([np.bincount(side[:, move], minlength=len(MOVES)) for side in spans.swapaxes(0, 1)])
            for move in (ENTER, LEAVE)
        )
        state.add("moves", Counts(entering + leaving * _TO_OUTSIDE))
        state.add("prefixes", Counts(_used(samples["prefixes"])))

    confused, ((true, true_names), (guess, guess_names), _) = np.flatnonzero(kind == WRONG_TYPE), types
    cells, counts = np.unique(
        true[confused] * np.int64(len(guess_names)) + guess[confused], return_counts=True
    )
    true, guess = np.divmod(cells, len(guess_names))
    pairs = zip(true_names[true].tolist(), guess_names[guess].tolist(), strict=True)
    state.add("confusions", Keyed(Strings.of(map("\n".join, pairs)), counts))
    return state


def _used(prefixes: Array) -> Array:
    """(side, prefix): whether any sentence uses it."""
    return np.unpackbits(np.bitwise_or.reduce(prefixes, axis=0)[:, None], axis=1, bitorder="little") > 0


def errors_in(samples: Columns) -> Array:
    kind: Ragged = samples["kind"]
    return kind.sums(kind.values != CORRECT)


def first_invalid(samples: Columns, offsets: Array, wanted: Sequence[int]) -> dict[int, int]:
    """For each wanted scheme that the gold tags break, the first token at fault among all the tokens."""
    spans: Ragged = samples["spans"]
    gold, bits, found = spans.values[:, 0], sum(2 << scheme for scheme in wanted), {}
    rows = np.flatnonzero(bits & ~(_OPENED.take(gold[:, ENTER]) & _CLOSED.take(gold[:, LEAVE])))
    gold, first = gold[rows], offsets[np.searchsorted(spans.offsets, rows, "right") - 1]
    for scheme in wanted if len(rows) else ():
        opening = (first + gold[:, START])[~OPENS[scheme][gold[:, ENTER]]]
        closing = (first + gold[:, STOP] - 1)[~CLOSES[scheme][gold[:, LEAVE]]]
        if len(faults := np.concatenate([opening, closing])):
            found[scheme] = int(faults.min())
    return found


def _type_counts(state: State) -> tuple[list[str], Array, Array]:
    """The types that occur, gold ones first, with counts (types, role, reading) and (types, kind)."""
    names, counts = state.keyed("types", len(ROLES) * READINGS)
    counts = counts.reshape(len(names), len(ROLES), READINGS)
    occurring = np.flatnonzero(counts.any(axis=(1, 2)))
    order = occurring[np.argsort(counts[occurring, 0, 0] == 0, kind="stable")]
    return names[order].tolist(), counts[order], state.keyed("kinds", len(KINDS))[1][order]


def used_prefixes(state: State) -> Array:
    return state.counts("prefixes", (len(SIDES), len(PREFIXES))) > 0


def likely_schemes(state: State) -> list[str]:
    """The schemes that the gold tags may be in, best first, as far as their strict counts differ."""
    used, totals = used_prefixes(state)[0], _type_counts(state)[1].sum(axis=0)
    best, *others = _likely(used, totals[0])
    close = [index for index in others if (totals[:, 1 + index] != totals[:, 1 + best]).any()]
    return [schemes.scheme_name(index, used) for index in (best, *close)]


def _likely(used: Array, gold: Array) -> list[int]:
    """`gold` counts the gold spans in each reading."""
    if not gold[0]:
        return [schemes.scheme_index("bio")]
    return schemes.likely_schemes(used, gold[0] - gold[1:])


def _metrics(*readings: Array) -> dict[str, Array]:
    """From the lenient counts (..., types, role), and any strict ones."""
    metrics: dict[str, Array] = {}
    for prefix, counts in zip(("", "strict_"), readings, strict=False):
        gold, predicted, correct = np.moveaxis(counts, -1, 0)
        micro = precision_recall_f1(correct.sum(-1), predicted.sum(-1), gold.sum(-1))
        metrics |= {prefix + name: value for name, value in micro.items()}
        for name, values in precision_recall_f1(correct, predicted, gold).items():
            if not prefix or name == "f1":
                metrics[f"{prefix}macro_{name}"] = mean_where(values, gold + predicted > 0)
    return metrics


def report(state: State, scheme: str | None) -> Result:
    """Without a scheme, the lenient reading alone."""
    names, counts, kinds = _type_counts(state)
    lenient, errors = counts[..., 0], dict(zip(KINDS[1:], kinds.T[1:], strict=True))
    result = Result(metrics=defined(_metrics(lenient)), headline=Headline("f1", "f1"))
    result.counts = _named(ROLES, lenient.sum(0))
    types = {"id": np.arange(len(names)), "name": Strings.of(name or UNTYPED for name in names)}
    figures = _figures(lenient)
    if scheme:
        strict = counts[..., 1 + (index := schemes.scheme_index(scheme))]
        invalid = state.counts("moves", (len(SIDES), len(MOVES))) @ ~ALLOWED[index]
        result.metrics, figures["strict_f1"] = defined(_metrics(lenient, strict)), _figures(strict)["f1"]
        result.counts |= _named(ROLES, strict.sum(0), "strict_") | _named(SIDES, invalid, "invalid_")
        readings = {"reading": Strings.of(["lenient", f"strict {scheme.upper()}"])}
        result.tables["readings"] = to_rows(readings | _figures(np.stack([lenient.sum(0), strict.sum(0)])))
    result.counts |= {name: int(n.sum()) for name, n in errors.items()}
    result.per_class = to_rows(types | figures)
    wrong = kinds[:, 1:].sum(axis=1)
    order = np.argsort(-wrong, kind="stable")[: np.count_nonzero(wrong)]
    result.tables["errors"] = to_rows(take({"type": types["name"]} | errors, order))
    result.tables["confusions"] = _confusions(state, names)
    return result


def _named(names: tuple[str, ...], counts: Array, prefix: str = "") -> dict[str, int]:
    return {prefix + name: int(count) for name, count in zip(names, counts, strict=True)}


def _figures(counts: Array) -> dict[str, Array]:
    gold, predicted, correct = counts.T
    return dict(zip(ROLES, counts.T, strict=True)) | precision_recall_f1(correct, predicted, gold)


def _confusions(state: State, names: list[str]) -> list[Row]:
    keys, counts = state.keyed("confusions")
    ids = {name: index for index, name in enumerate(names)}
    pairs = np.array([[ids[name] for name in key.split("\n")] for key in keys.tolist()], int).reshape(-1, 2)
    return most_confused(pairs[:, 0], pairs[:, 1], counts, lambda index: names[index] or UNTYPED)


def summarise(samples: Columns) -> Columns:
    """Each sentence's spans, sorted, as integers: a digest of the type, the role and the readings."""
    pairs: Ragged = samples["kind"]
    marks = []
    for role, (readings, (codes, distinct)) in enumerate(
        zip(_counted(samples), types_in(samples), strict=True)
    ):
        types = (digest(distinct) >> np.uint64(16)).astype(np.int64)[codes]
        marks.append(np.where(readings, (types * len(ROLES) + role) << READINGS | readings, -1))
    stacked = np.stack(marks, axis=1).reshape(-1)
    kept = Ragged(stacked, pairs.offsets * len(ROLES)).where(stacked >= 0)
    summaries: Columns = {"spans": kept.with_values(kept.values[np.lexsort([kept.values, kept.owners()])])}
    if "prefixes" in samples:
        summaries["prefixes"] = samples["prefixes"][:, :1] & np.uint8(_TELLING)
    return summaries


def statistic(summaries: Columns, scheme: str | None) -> Statistic:
    spans = summaries["spans"]
    types, role = np.divmod(spans.values >> READINGS, len(ROLES))
    distinct, types = np.unique(types, return_inverse=True)
    counted = _BITS[spans.values & (len(_BITS) - 1)]
    readings = [0]
    if scheme:
        readings.append(1 + schemes.scheme_index(scheme))
    elif "prefixes" in summaries:
        readings.append(1 + _likely(_used(summaries["prefixes"])[0], counted[role == 0].sum(axis=0))[0])
    size = len(distinct) * len(ROLES)
    cells = (types * len(ROLES) + role + size * np.arange(len(readings))[:, None]).reshape(-1)
    counts, owners = counted[:, readings].T.reshape(-1), np.tile(spans.owners(), len(readings))
    sums = weighted_sums(owners, cells, counts, len(readings) * size)
    shape = len(readings), len(distinct), len(ROLES)
    return lambda weights: _metrics(*sums(weights).reshape(len(weights), *shape).swapaxes(0, 1))


def sample_scores(summaries: Columns) -> Array:
    """Minus the spans that are in only one of gold and predictions."""
    spans: Ragged = summaries["spans"]
    return spans.sums(np.where((spans.values >> READINGS) % len(ROLES) == ROLES.index("correct"), 2, -1))
