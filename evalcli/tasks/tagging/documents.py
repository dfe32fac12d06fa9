"""Entities that come as spans or strings, and may nest: their pairs, and doubts about their offsets."""

from collections.abc import Mapping

import numpy as np

from evalcli.columns import Columns
from evalcli.doubts import Name, doubt
from evalcli.kernels.digest import digest, digest_unordered
from evalcli.kernels.entities import clues, matching
from evalcli.kernels.entities.text import Bounds, Text
from evalcli.kernels.spans import in_pairs
from evalcli.ragged import Array, Strings
from evalcli.result import Doubt, Result
from evalcli.samples import Documents
from evalcli.settings.tagging import counting_flags
from evalcli.state import Keyed, State
from evalcli.tasks.tagging import entities, scoring
from evalcli.tasks.tagging.entities import START, STOP

_UNITS = {"utf16": "UTF-16 units", "bytes": "bytes of UTF-8"}


def observe(batch: Documents) -> Columns:
    """Equal entities pair first, then those with the same bounds, and then any that overlap."""
    gold, predicted = batch.gold, batch.predicted
    partners = matching.match(gold, predicted, matching.SAME_BOUNDS, within_type=True)
    partners = matching.match(gold, predicted, matching.SAME_BOUNDS, within_type=False, partners=partners)
    partners = matching.match(gold, predicted, matching.FIRST, within_type=False, partners=partners)
    sides = [side.with_values(side.values[:, :2]) for side in (gold, predicted)]
    pairs = entities.columns_of(
        in_pairs(sides, [gold.values[:, 2], predicted.values[:, 2]], partners), batch.types
    )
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
    in_step = (
        result.counts["gold"]
        == result.counts["correct"] + result.counts["wrong_type"]
        == result.counts["predicted"]
    )
    if in_step and result.counts["wrong_type"] and all(row["name"].isdecimal() for row in result.per_class):
        message = (
            "Both sides have the same spans, and their types are ids, so they may be tokens with their tags."
        )
        result.doubt(doubt("class-names", f"{message} Name the ids with --classes.", "--classes FILE"))
    _doubt_offsets(state, result)
    return result


def _doubt_offsets(state: State, result: Result) -> None:
    """Another way of counting explains stored texts that differ, and white space too."""
    marks, counts = state.keyed("clues")
    is_predicted = marks >> clues.PREDICTED & 1 > 0
    sides = {
        role: clues.Tally(marks[rows], counts[rows])
        for role, rows in (("label", ~is_predicted), ("prediction", is_predicted))
    }
    if found := clues.findings(sides):
        result.doubt(_miscounted(found))
    for role, side in sides.items():
        words = side.having(clues.WORD_DIFFERS)  # tokenisers respell a few
        differing = side.having(clues.DIFFERS) + words * (2 * words > side.having(clues.WORD))
        if differing and role not in found:
            remedy = f"--{'labels-' * (role == 'label')}column mention=none"
            message = f"{role.capitalize()}s whose stored text is not what their offsets hold: {differing:,}."
            message += f" The first is {scoring.first_fault(state, f'differing {role}')}."
            message += f" To go by the offsets, pass {remedy}; by the texts, --match text."
            result.doubt(doubt("span-text", message, remedy))
    if (padded := clues.Tally(marks, counts).having(clues.PADDED)) and not found:
        message = f"Entities that miss one of the other side only by white space at their edges: {padded:,}."
        message += " To drop it, pass --trim-spans; to keep it, --no-trim-spans."
        result.doubt(doubt("span-space", message, "--trim-spans"))


def _miscounted(found: Mapping[str, clues.Finding]) -> Doubt:
    findings, remedies, denials = [], [], []
    for role, ((unit, ends), mended, _) in found.items():
        ways = [f"count {_UNITS[unit]}"] if unit else []
        ways += ["end on their last character"] if ends else []
        findings.append(f"The {role}s' offsets may {' and '.join(ways)}: {mended:,} more of them would fit.")
        remedies.append(counting_flags(role, unit, ends))
        denials.append(counting_flags(role, unit and "chars", ends and "exclusive"))
    name: Name = "offset-units" if any(each.change.unit for each in found.values()) else "inclusive-ends"
    remedy = " ".join(remedies)
    return doubt(name, f"{' '.join(findings)} If so, pass {remedy}; if not, {' '.join(denials)}.", remedy)
