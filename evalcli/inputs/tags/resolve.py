"""Deciding how tags that are already decoded are read: CoNLL files, or lists in any table."""

from collections.abc import Sequence
from typing import Any

from evalcli.errors import InputError
from evalcli.inputs.classes import ClassSet, choose_names
from evalcli.inputs.pairing import pair_rows
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import LENGTH, Role, Side
from evalcli.inputs.rows import RowGallery, RowSource, Sizing
from evalcli.inputs.sequences import as_sequences, doubt_offsets, find_extent
from evalcli.inputs.tags.batches import DRAWN_TOKENS, LABEL_TOKENS, SentenceReader
from evalcli.inputs.tags.conll import choose_in_conll, refuse_other_level
from evalcli.inputs.tags.roles import LABEL, MASK, PREDICTION, TOKENS
from evalcli.options import flag
from evalcli.samples import Spec
from evalcli.schemes import PREFIXES, canonical
from evalcli.settings.tagging import COUNTING, SpanF1Settings


def resolve(resolver: Resolver, settings: SpanF1Settings, first: Side, second: Side) -> Reading:
    """The sides are the predictions' and the labels', and may be one."""
    choose_both(resolver, *(sides := (first, second)))
    for name in (*COUNTING["prediction"], *COUNTING["label"], "trim_spans"):
        if getattr(settings, name) is not None:
            raise InputError(
                f"{flag(name)} concerns entities' offsets, but {first.table.name} holds tags. Drop it."
            )
    compared = first is not second and TOKENS.name in first.chosen.keys() & second.chosen
    keep_tokens(first, second, compared or bool(settings.output), resolver.draws)
    roles = dict(zip((PREDICTION.name, LABEL.name), sides, strict=True))
    stored = {role: side.column(role).class_names for role, side in roles.items()}
    known = choose_names(resolver, *stored.values())
    given = None if settings.classes is None else known
    classes = {}
    for role, side in roles.items():  # ids are named by their own file, by --classes, or by the other file
        names = stored[role] or (given if side.column(role).kind == "text" else known)
        if names and side.column(role).kind == "text":
            spelt = (
                f"{prefix}{name}"
                for name in settings.tag_map
                for prefix in ("", *map("{}-".format, PREFIXES))
            )
            names = [*names, *(name for name in spelt if name not in names)]
        classes[role] = ClassSet(len(names), names) if names else ClassSet()
    every = add_extents(resolver, sides)
    scheme = canonical(settings.scheme)
    spec = Spec(
        resolver.command,
        {"scheme": scheme, "ignore_index": settings.ignore_index} | shared_settings(settings),
    )
    resolver.decide("", "scheme", scheme or "the true tags'", "flag" if scheme else "values", "--scheme NAME")
    reader = SentenceReader(classes, scheme, settings.ignore_index, bool(settings.output), settings.tag_map)
    return resolver.reading(spec, pair_sentences(resolver, every), reader, every)


def shared_settings(settings: SpanF1Settings) -> dict[str, Any]:
    """Those that only count if they are given, so that older states still merge."""
    return {
        name: value for name in ("partial", "tag_map", "trim_spans") if (value := getattr(settings, name))
    }


def choose_both(resolver: Resolver, first: Side, second: Side) -> None:
    """Choose the tags of the predictions' side and of the labels', which may be one."""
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


def keep_tokens(first: Side, second: Side, wanted: bool, draws: bool) -> None:
    """Leave the tokens unread unless they are `wanted`, or a report `draws` them.

    Those of a second side become `label_tokens`.
    """
    for side in (side for side in (first, second) if draws and not wanted and TOKENS.name in side.chosen):
        side.bind(DRAWN_TOKENS, side.chosen[TOKENS.name], "name")
    if wanted and first is not second and TOKENS.name in second.chosen:
        second.bind(LABEL_TOKENS, second.chosen[TOKENS.name], "name")
    for side in (first, second) if not wanted else {second} - {first}:
        side.bind(TOKENS.name, None, "default")


def add_extents(resolver: Resolver, sides: Sequence[Side]) -> list[Side]:
    """`sides`, and whatever gives the lengths and the token mask: the inputs so named, or else columns."""
    every = [*sides, *find_extent(resolver, sides, "lengths", LENGTH)]
    every += find_extent(resolver, sides, "token_mask", MASK)
    # Beside labels, an attention mask may count other pieces than they do.
    if not any(side.chosen.keys() & {LABEL.name, LENGTH.name, MASK.name} for side in every):
        sides[0].find(MASK._replace(usual=("attention_mask",)))
    return every


def pair_sentences(resolver: Resolver, sides: Sequence[Side], growth: float = 6) -> RowSource:
    """Scoring a batch takes about `growth` times the bytes that were read."""
    padded = max((side.column("label").shape[0] or 0 for side in sides if "label" in side.chosen), default=0)
    scale = 1 if growth <= 2 or sides[0].table.conll else 0.5  # CoNLL's pieces count their own growth
    sizing = Sizing(8 * padded, growth, scale=scale)  # however narrow, ids become int64
    resolver.gallery = RowGallery(source := pair_rows(resolver, sides, sizing))
    return source
