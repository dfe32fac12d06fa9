"""Both sides' entities as a typed batch."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from evalcli.columns import concat_column, sort_keys
from evalcli.errors import InputError
from evalcli.formats.values import texts
from evalcli.inputs.batch import Batch
from evalcli.inputs.entities.from_tags import TagReader
from evalcli.inputs.entities.layouts import ROLES
from evalcli.inputs.entities.listed import Listed, ListReader
from evalcli.inputs.entities.offsets import Offsets, checked, shared_text
from evalcli.inputs.entities.rows import ADDED
from evalcli.kernels.entities import clues
from evalcli.kernels.entities.clues import Counting
from evalcli.kernels.entities.text import Bounds, Text
from evalcli.kernels.groups import group, order_by
from evalcli.ragged import Array, Ragged, Strings
from evalcli.samples import Documents, Samples

TEXT_ROLES = {"prediction": "text", "label": "label_text"}


class DocumentReader(Struct, frozen=True):
    readers: Mapping[str, ListReader | TagReader]  # by role, as is the next
    counting: Mapping[str, Counting]
    by_text: bool
    trim: bool | None
    skipped: int  # documents that were set aside

    def __call__(self, batch: Batch) -> Samples:
        listed, text = self._listed(batch)
        points = Text(texts([None] * len(batch)) if text is None else text)
        offsets = checked(listed, points, self.counting)
        mentions = None
        if self.by_text:
            strings = [_strings(listed[role], offsets.get(role)) for role in ROLES]
            mentions, spans, trimmed = _as_places(strings, [listed[role].columns["owner"] for role in ROLES])
        else:
            spans = [offsets[role].spans for role in ROLES]
            trimmed = list(map(points.trimmed, spans))
        types = sorted({name for own in listed.values() for name in own.names})
        places = {name: place for place, name in enumerate(types)}
        sides, marks = [], []
        for at, (role, own) in enumerate(listed.items()):
            marks.append(np.full(len(own), (role == "prediction") << clues.PREDICTED, np.int64))
            marks[at] |= offsets[role].clues if role in offsets else 0
            if self.trim is None:
                marks[at] |= (
                    _missed_by_space(spans[at], trimmed[at], spans[1 - at], trimmed[1 - at]) << clues.PADDED
                )
            kinds = np.array([places[name] for name in own.names], np.int64)[own.columns["type"]]
            scored = trimmed[at] if self.trim else spans[at]
            distinct = scored if not self.by_text else offsets[role].spans if role in offsets else None
            sides.append(_sorted(scored, kinds, distinct, len(batch)))
        owners = np.concatenate([own.owners for own in spans])
        by_document = np.concatenate(marks)[np.argsort(owners, kind="stable")]
        if self.skipped:
            batch = batch.counting("skipped", self.skipped * (batch.positions[0] == 0))
        return batch.typed(
            Documents,
            labelled=batch[ADDED] != 1 if ADDED in batch else None,
            gold=sides[0],
            predicted=sides[1],
            types=Strings.of(types),
            mentions=mentions,
            text=text,
            clues=Ragged.from_lengths(by_document, np.bincount(owners, minlength=len(batch))),
            differing={
                role: (int(own.spans.owners[own.differing]), own.describe_differing)
                for role, own in offsets.items()
                if own.differing is not None
            },
        )

    def _listed(self, batch: Batch) -> tuple[dict[str, Listed], Strings | None]:
        """Each side's entities, in the order of `ROLES`, and the text."""
        listed, own = {}, {role: batch.columns.get(name) for role, name in TEXT_ROLES.items()}
        for role in ROLES:
            if isinstance(reader := self.readers[role], ListReader):
                listed[role] = reader(batch)
                continue
            listed[role], joined = reader(batch, self.by_text)
            # Strings can be compared with those of a text that is spaced otherwise.
            if not self.by_text or all(each is None for each in own.values()):
                own[role] = joined
        return listed, shared_text(batch, own["prediction"], own["label"])


def _strings(listed: Listed, offsets: Offsets | None) -> Strings:
    """The slices of the text, or else what is stored."""
    stored = listed.columns.get("mention", listed.columns.get("word"))
    if offsets and (stored is None or offsets.text.known[offsets.spans.owners].all()):
        stored = Strings.of(offsets.text.slices(offsets.spans))
    assert isinstance(stored, Strings)
    if len(stored) and not stored.lengths.all():
        raise InputError(
            f"{listed.place(int(stored.lengths.argmin()))}: an entity has no text, which --match text "
            "compares."
        )
    return stored


def _as_places(
    strings: Sequence[Strings], owners: Sequence[Array]
) -> tuple[Strings, list[Bounds], list[Bounds]]:
    """The distinct strings in order, and each side's as spans among them: as they are, and trimmed."""
    codes, distinct = concat_column(strings).factorize()
    every = Strings.of([*(own := distinct.tolist()), *(text.strip() or text for text in own)])
    ranks = sort_keys(every)
    mentions = every[np.unique(ranks, return_index=True)[1]]
    sides = list(zip(owners, np.split(codes, [len(strings[0])]), strict=True))
    whole, trimmed = (
        [Bounds(rows, table[own], table[own] + 1) for rows, own in sides] for table in np.split(ranks, 2)
    )
    return mentions, whole, trimmed


def _missed_by_space(spans: Bounds, trimmed: Bounds, others: Bounds, others_trimmed: Bounds) -> Array:
    padded = np.flatnonzero(spans.keys() != trimmed.keys())
    missed = np.zeros(len(spans.start), np.int64)
    if len(padded):
        meets = np.isin(trimmed.keys()[padded], others_trimmed.keys())
        missed[padded] = meets & ~np.isin(spans.keys()[padded], others.keys())
    return missed


def _sorted(spans: Bounds, kinds: Array, distinct: Bounds | None, documents: int) -> Ragged:
    """Those that repeat a type at the same `distinct` offsets count once."""
    rows = np.arange(len(kinds)) if distinct is None else group(*distinct, kinds)[0]
    if distinct is not spans:
        rows = rows[order_by(*spans.take(rows), kinds[rows])]
    values = np.stack([spans.start[rows], spans.stop[rows], kinds[rows]], axis=1)
    return Ragged.from_lengths(values, np.bincount(spans.owners[rows], minlength=documents))
