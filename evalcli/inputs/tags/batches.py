"""Sentences and emissions as typed batches."""

from collections.abc import Mapping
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
from evalcli.schemes import FOREIGN, TagSet, not_a_tag, not_in_scheme, scheme_index

LABEL_TOKENS = "label_tokens"


class SentenceReader(Struct, frozen=True):
    classes: Mapping[str, ClassSet]  # by role
    scheme: str | None
    ignore: int | None
    shown: bool  # whether an output shows words and lines

    def __call__(self, batch: Batch) -> Samples:
        tokens, roles = Tokens(batch, "prediction", self.ignore), ("label", "prediction")
        tags = [tokens.tags(role, self.classes[role]) for role in roles]
        gold, predicted = (_entities(tokens, *each, self.scheme) for each in zip(roles, tags, strict=True))
        differing = Ragged(np.zeros(0, int), np.zeros(len(batch) + 1, np.int64))
        if "tokens" in batch and LABEL_TOKENS in batch:
            differing = differing_tokens(batch["tokens"], batch[LABEL_TOKENS])
        return batch.typed(
            Sentences,
            gold=gold,
            predicted=predicted,
            where=partial(tokens.where, "label"),
            words=_first(tokens, LABEL_TOKENS, "tokens") if self.shown else None,
            lines=_first(tokens, *map(lines_role, roles)) if self.shown else None,
            differing=differing.lengths,
            first_differing=partial(_first_differing, tokens, differing),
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
            gold=_entities(tokens, "label", gold, self.scheme) if gold and self.meaning else gold,
            words=_first(tokens, "tokens", LABEL_TOKENS),
            where=tokens.where,
            sequence=sequence,
            padded=partial(_padded, tokens),
        )


def _first(tokens: Tokens, *roles: str) -> Ragged | None:
    return next((tokens.pick(role) for role in roles if role in tokens.batch), None)


def _entities(tokens: Tokens, role: str, tags: Tags, scheme: str | None) -> Tags:
    """With their meaning. Each tag that occurs must be an entity tag, and if true, in the scheme."""
    tagset = TagSet(tags.names, bare_types=scheme == "io")
    bad = ~tagset.is_tag
    if scheme and role == "label":
        bad |= FOREIGN[scheme_index(scheme)][tagset.prefixes]
    if bad.any() and (found := bad[tags.codes.values]).any():
        code = tags.codes.values[token := int(found.argmax())]
        name = tags.names[code]
        problem = not_in_scheme(name, str(scheme)) if tagset.is_tag[code] else not_a_tag(name)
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
