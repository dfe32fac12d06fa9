"""Entities that come as spans or strings, and may nest: their pairs, and doubts about their offsets."""

import numpy as np

from evalcli.columns import Columns
from evalcli.doubts import Name, doubt
from evalcli.kernels.digest import digest, digest_unordered
from evalcli.kernels.entities import clues, matching
from evalcli.kernels.entities.text import Bounds, Text
from evalcli.ragged import Array, Strings
from evalcli.result import Result
from evalcli.samples import Documents
from evalcli.settings.tagging import counting_flags
from evalcli.state import Keyed, State
from evalcli.tasks.tagging import entities, scoring
from evalcli.tasks.tagging.entities import START, STOP

_UNITS = {"utf16": "UTF-16 units", "bytes": "bytes of UTF-8"}


def observe(batch: Documents) -> Columns:
    """Equal entities pair first, then those with the same bounds, and then any that overlap."""
    gold, predicted, partners = batch.gold, batch.predicted, None
    for rule, within_type in (
        (matching.SAME_BOUNDS, True),
        (matching.SAME_BOUNDS, False),
        (matching.FIRST, False),
    ):
        partners = matching.match(gold, predicted, rule, within_type, partners)
    assert partners is not None
    sides = [side.with_values(side.values[:, :2]) for side in (gold, predicted)]
    pairs = entities.paired(sides, [gold.values[:, 2], predicted.values[:, 2]], partners, batch.types)
    return pairs | {"clues": batch.clues, "entities": gold.lengths}


def texts_of(batch: Documents, owners: Array, spans: Array) -> Strings | None:
    """What some spans (n, 2) say, if that is known. An absent one says nothing."""
    if batch.mentions is not None:
        present = spans[:, STOP] > 0
        own = batch.mentions[spans[present, START]]
        lengths = np.zeros(len(spans), np.int64)
        lengths[present] = own.lengths
        return Strings.from_lengths(own.values, lengths)
    return None if batch.text is None else Strings.of(Text(batch.text).slices(Bounds(owners, *spans.T)))


def label_digests(batch: Documents) -> Array:
    start, stop, kind = batch.gold.values.T
    places = [start, stop] if batch.mentions is None else [digest(batch.mentions)[start]]
    return digest_unordered(batch.gold, [*places, digest(batch.types)[kind]])


def tally_clues(samples: Columns) -> Keyed:
    return Keyed(*np.unique(samples["clues"].values, return_counts=True))


def report(state: State) -> Result:
    result = entities.report(state, None)
    result.counts["sentences"] = state.total("sentences")
    scoring.list_worst(state, result)
    scoring.doubt_types(result, "entities")
    if {"B-", "I-"} <= {row["name"][:2] for row in result.per_class}:
        message = (
            "Some types begin with B- and some with I-, so the entities may be tokens, each of which was "
            "scored alone."
        )
        result.doubt(doubt("class-names", message))
    _doubt_offsets(state, result)
    return result


def _doubt_offsets(state: State, result: Result) -> None:
    marks, counts = state.keyed("clues")
    is_predicted = marks >> clues.PREDICTED & 1 > 0
    sides = {"label": ~is_predicted, "prediction": is_predicted}
    counters = {role: clues.counter(marks[rows], counts[rows]) for role, rows in sides.items()}
    changes = {role: found for role, count in counters.items() if (found := clues.likelier(count))}
    if changes:
        name: Name = (
            "offset-units" if any(change.unit for change, _ in changes.values()) else "inclusive-ends"
        )
        remedy = " ".join(counting_flags(role, *change) for role, (change, _) in changes.items())
        usual = " ".join(
            counting_flags(role, change.unit and "chars", change.ends and "exclusive")
            for role, (change, _) in changes.items()
        )
        findings = [_finding(role, *found) for role, found in changes.items()]
        result.doubt(doubt(name, f"{' '.join(findings)} If so, pass {remedy}; if not, {usual}.", remedy))
    for role, count in counters.items():
        # Tokenisers respell a few words.
        differing = count(clues.DIFFERS) + count(clues.WORD_DIFFERS) * (
            2 * count(clues.WORD_DIFFERS) > count(clues.WORD)
        )
        if differing and role not in changes:
            remedy = f"--{'labels-' * (role == 'label')}column mention=none"
            message = (
                f"{role.capitalize()}s whose stored text is not what their offsets hold: {differing:,}. The "
                f"first is {scoring.first_fault(state, f'differing {role}')}. To go by the offsets, pass "
                f"{remedy}; by the texts, --match text."
            )
            result.doubt(doubt("span-text", message, remedy))
    if (padded := clues.counter(marks, counts)(clues.PADDED)) and not changes:
        message = f"Entities that miss one of the other side only by white space at their edges: {padded:,}."
        result.doubt(
            doubt(
                "span-space",
                f"{message} To drop it, pass --trim-spans; to keep it, --no-trim-spans.",
                "--trim-spans",
            )
        )


def _finding(role: str, change: clues.Counting, mended: int) -> str:
    ways = [f"count {_UNITS[change.unit]}"] if change.unit else []
    ways += ["end on their last character"] if change.ends else []
    return f"The {role}s' offsets may {' and '.join(ways)}: {mended:,} more of them would fit."
