"""Sentences and emissions as typed batches."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.columns import value_at
from evalcli.errors import InputError, shorten
from evalcli.inputs.batch import Batch
from evalcli.inputs.classes import ClassSet
from evalcli.inputs.shapes import matrix, within
from evalcli.inputs.tokens import Tokens, differing_tokens, lines_role
from evalcli.kernels.backend import Crf
from evalcli.ragged import Array, Ragged, offsets_of
from evalcli.samples import Emissions, Samples, Sentences, Tags
from evalcli.schemes import FOREIGN, IGNORE, TagSet, not_a_tag, not_in_scheme, renamed, scheme_index

LABEL_TOKENS = "label_tokens"
DRAWN_TOKENS = "drawn:tokens"  # read for a report alone, which does without them if they do not fit


class SentenceReader(Struct, frozen=True):
    classes: Mapping[str, ClassSet]  # by role
    scheme: str | None
    ignore: int | None
    shown: bool  # whether an output shows words and lines
    tag_map: Mapping[str, str]

    def __call__(self, batch: Batch) -> Samples:
        tokens, roles = Tokens(batch, "prediction", self.ignore), ("label", "prediction")
        tags, unscored = zip(
            *(mapped_tags(tokens, role, self.classes[role], self.tag_map) for role in roles), strict=True
        )
        gold, predicted = (
            as_entities(tokens, *each, self.scheme, mappable=True) for each in zip(roles, tags, strict=True)
        )
        differing = Ragged(np.zeros(0, int), np.zeros(len(batch) + 1, np.int64))
        if "tokens" in batch and LABEL_TOKENS in batch:
            differing = differing_tokens(batch["tokens"], batch[LABEL_TOKENS])
        return batch.typed(
            Sentences,
            gold=gold,
            predicted=predicted,
            where=partial(tokens.where, "label"),
            words=_first(tokens, LABEL_TOKENS, "tokens") if self.shown else _drawn(tokens),
            lines=_first(tokens, *map(lines_role, roles)) if self.shown else None,
            differing=differing.lengths,
            first_differing=partial(_first_differing, tokens, differing),
            unscored=unscored[1],
        )


class EmissionReader(Struct, frozen=True):
    count: int
    crf: Crf
    meaning: TagSet | None
    label_classes: ClassSet
    scheme: str | None
    ignore: int | None

    def __call__(self, batch: Batch) -> Samples:
        tokens = Tokens(batch, "emissions", self.ignore, wide=["emissions"])
        rows, sequence = tokens.rows("emissions"), partial(batch.where, "emissions")
        scores = rows.values if len(rows.values) else np.zeros((0, self.count))
        scores = matrix(scores, self.count, within(rows, sequence), "scores")
        tokens.check("emissions")
        starts = rows.offsets[:-1]
        if tokens.places is not None:  # they are copied only to close holes
            scores, starts = scores[tokens.indices("emissions")], offsets_of(tokens.lengths)[:-1]
        gold = tokens.tags("label", self.label_classes) if "label" in batch else None
        return batch.typed(
            Emissions,
            scores=scores,
            starts=starts,
            lengths=tokens.lengths,
            crf=self.crf,
            meaning=self.meaning,
            gold=as_entities(tokens, "label", gold, self.scheme) if gold and self.meaning else gold,
            words=_drawn(tokens) if DRAWN_TOKENS in batch else _first(tokens, "tokens", LABEL_TOKENS),
            where=tokens.where,
            sequence=sequence,
            padded=partial(_padded, tokens),
        )


def _first(tokens: Tokens, *roles: str) -> Ragged | None:
    return next((tokens.pick(role) for role in roles if role in tokens.batch), None)


def _drawn(tokens: Tokens) -> Ragged | None:
    """A report reads each of the worst sentences again, as a batch of one."""
    with suppress(InputError):
        return _first(tokens, DRAWN_TOKENS, LABEL_TOKENS, "tokens") if len(tokens.batch) == 1 else None
    return None


def mapped_tags(
    tokens: Tokens, role: str, classes: ClassSet, tag_map: Mapping[str, str]
) -> tuple[Tags, Array | None]:
    """Only true tags leave a token out. Other ignored ones read as O, and are counted by sentence."""
    tags = tokens.tags(role, classes)
    if not tag_map:
        return tags, None
    names = [renamed(name, tag_map) for name in tags.names]
    ignored = np.array([name == IGNORE for name in names], bool)[tags.codes.values]
    if role == "label":
        tokens.leave_out(ignored)
    codes = tags.codes.where(~ignored) if role == "label" else tags.codes
    return Tags(codes, ["O" if name == IGNORE else name for name in names]), tags.codes.sums(ignored)


def as_entities(tokens: Tokens, role: str, tags: Tags, scheme: str | None, mappable: bool = False) -> Tags:
    """With their meaning. Each tag that occurs must be an entity tag, and if true, in the scheme."""
    tagset = TagSet(tags.names, bare_types=scheme == "io")
    bad = ~tagset.is_tag
    if scheme and role == "label":
        bad |= FOREIGN[scheme_index(scheme)][tagset.prefixes]
    if bad.any() and (found := bad[tags.codes.values]).any():
        code = tags.codes.values[token := int(found.argmax())]
        name = tags.names[code]
        problem = not_in_scheme(name, str(scheme)) if tagset.is_tag[code] else not_a_tag(name, mappable)
        raise InputError(f"{tokens.where(role, token)}: {problem}", "--classes FILE", "--lengths FILE")
    return replace(tags, meaning=tagset)


def _first_differing(tokens: Tokens, differing: Ragged) -> str:
    row, position = differing.locate(0)[0], int(differing.values[0])
    mine, theirs = (value_at(tokens.batch[role], row)[position] for role in ("tokens", LABEL_TOKENS))
    return f"{shorten(repr(mine))} for {shorten(repr(theirs))} at {tokens.place('prediction', row, position)}"


def _padded(tokens: Tokens, values: Array) -> Ragged:
    rows = tokens.rows("emissions")
    if len(values) == len(rows.values):
        return rows.with_values(values)
    padded = np.full(len(rows.values), -1, values.dtype)
    padded[tokens.indices("emissions")] = values
    return rows.with_values(padded)
