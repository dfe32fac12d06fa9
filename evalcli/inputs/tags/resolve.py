"""Deciding how tags that are already decoded are read: CoNLL files, or lists in any table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from evalcli.errors import InputError
from evalcli.formats.conll.table import LINES, PATH
from evalcli.formats.table import Plan, Table
from evalcli.inputs.classes import ClassSet, choose_names
from evalcli.inputs.pairing import open_sides, pair_rows, unequal_rows
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import LENGTH, Role, Side
from evalcli.inputs.rows import RowSource, Sizing
from evalcli.inputs.sequences import as_sequences, doubt_offsets, find_extent
from evalcli.inputs.tags.batches import LABEL_TOKENS, SentenceReader
from evalcli.inputs.tags.conll import choose_in_conll, refuse_other_level
from evalcli.inputs.tags.roles import LABEL, MASK, PREDICTION, TOKENS
from evalcli.samples import Spec
from evalcli.schemes import canonical
from evalcli.settings.tagging import SpanF1Settings


def resolve(resolver: Resolver, settings: SpanF1Settings) -> Reading:
    sides = open_tag_sides(resolver, shown=bool(settings.output))
    roles = dict(zip((PREDICTION.name, LABEL.name), sides, strict=True))
    stored = {role: side.column(role).class_names for role, side in roles.items()}
    given, known = (
        None if settings.classes is None else choose_names(resolver),
        choose_names(resolver, *stored.values()),
    )
    classes = {}
    for role, side in roles.items():  # ids are named by their own file, by --classes, or by the other file
        names = stored[role] or (given if side.column(role).kind == "text" else known)
        classes[role] = ClassSet(len(names), names) if names else ClassSet()
    every = add_extents(resolver, sides)
    scheme = canonical(settings.scheme)
    spec = Spec(resolver.command, {"scheme": scheme, "ignore_index": settings.ignore_index})
    resolver.decide("scheme", scheme or "the true tags'", "flag" if scheme else "values", "--scheme NAME")
    reader = SentenceReader(classes, scheme, settings.ignore_index, bool(settings.output))
    return resolver.reading(spec, pair_sentences(resolver, every), reader, every)


def open_tag_sides(resolver: Resolver, shown: bool = False, compared: bool = True) -> tuple[Side, Side]:
    """The predictions' side and the labels', with their tags chosen.

    Tokens are read if they will be `shown`, or if both sides have some and they are to be `compared`.
    """
    first, second = open_sides(resolver, "predictions", "tags")
    layout, other = first.table.conll, second.table.conll
    if first is not second:
        choose_tags(resolver, first, PREDICTION)
        choose_tags(resolver, second, LABEL)
        alike = layout and other and layout.entities.keys() == other.entities.keys()
        if layout and alike and first.table.files != second.table.files:
            refuse_other_level(first, layout, int(second.column(LABEL.name).name) - 1)
    elif layout:
        choose_in_conll(resolver, first, layout, (LABEL.name, PREDICTION.name))
    else:
        as_sequences(resolver, first, 1)
        if not first.find(LABEL):
            raise first.missing(LABEL, ", or give the true tags with --labels", "--labels FILE")
        choose_tags(resolver, first, PREDICTION, grouped=True)
    both = first is not second and TOKENS.name in first.chosen.keys() & second.chosen
    keep_tokens(first, second, shown or (compared and both))
    return first, second


def choose_tags(resolver: Resolver, side: Side, role: Role, grouped: bool = False) -> None:
    """Choose a side's one column of tags, and its tokens if it has any."""
    if side.table.conll:
        choose_in_conll(resolver, side, side.table.conll, [role.name])
        return
    if not grouped:
        as_sequences(resolver, side, 1)
    side.find(TOKENS)
    if not side.find(role):
        for field in () if role is LABEL or any(map(role.fits, side.free())) else side.free():
            if len(field.shape) > 1:
                raise InputError(
                    f"{side.table.name} holds {field.kind} scores for each token; expected {role.expects}. "
                    "To decode and score them, use `evalcli viterbi`."
                )
        if not side.only(role):
            raise side.missing(role)
    doubt_offsets(resolver, side, role.name)


def keep_tokens(first: Side, second: Side, wanted: bool) -> None:
    """Leave the tokens unread unless they are `wanted`. Those of a second side become `label_tokens`."""
    if wanted and first is not second and TOKENS.name in second.chosen:
        second.bind(LABEL_TOKENS, second.chosen[TOKENS.name], "name")
    for side in (first, second) if not wanted else {second} - {first}:
        side.bind(TOKENS.name, None, "default")


def add_extents(resolver: Resolver, sides: Sequence[Side]) -> list[Side]:
    """`sides`, and whatever gives the lengths and the token mask: the inputs so named, or else columns."""
    every = [
        *sides,
        *find_extent(resolver, sides, "lengths", LENGTH),
        *find_extent(resolver, sides, "token_mask", MASK),
    ]
    # Beside labels, an attention mask may count other pieces than they do.
    if not any(side.chosen.keys() & {LABEL.name, LENGTH.name, MASK.name} for side in every):
        sides[0].find(replace(MASK, usual=("attention_mask",)))
    return every


def pair_sentences(resolver: Resolver, sides: Sequence[Side], growth: float = 6) -> RowSource:
    """Scoring a batch takes about `growth` times the bytes that were read."""
    padded = max((side.column("label").shape[0] or 0 for side in sides if "label" in side.chosen), default=0)
    sizing = Sizing(8 * padded, growth, scale=0.5 if growth > 2 else 1)  # however narrow, ids become int64
    return pair_rows(resolver, sides, sizing, _unequal)


def _unequal(*tables: Table) -> InputError:
    """A lost or extra blank line shifts every later sentence, so the first that differs is named."""
    counts = " but ".join(f"{table.name} has {table.count_rows():,} sentences" for table in tables)
    for pair in zip_longest(*map(_sentence_lines, tables)) if all(table.conll for table in tables) else ():
        if None in pair or pair[0][1] != pair[1][1]:
            places = [f"{sentence[1]} tokens at {sentence[0]}" if sentence else "none" for sentence in pair]
            return InputError(f"{counts}. The first to differ has {places[0]}, against {places[1]}.")
    return unequal_rows(*tables)


def _sentence_lines(table: Table) -> Iterator[tuple[str, int]]:
    for piece in table.pieces([LINES, PATH], Plan()):
        read = piece.load()
        lines = read[LINES]
        firsts = lines.values[lines.offsets[:-1]].tolist()
        for path, line, length in zip(read[PATH].tolist(), firsts, lines.lengths.tolist(), strict=True):
            yield f"{path}, line {line}", length
