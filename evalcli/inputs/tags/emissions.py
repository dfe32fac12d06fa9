"""Deciding how emissions are read, with the CRF, the labels and the tokens that go with them."""

from evalcli import limits
from evalcli.columns import Column, as_ragged, is_list
from evalcli.errors import InputError
from evalcli.formats.table import Plan
from evalcli.inputs.classes import ClassSet, choose_names
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import Side
from evalcli.inputs.sequences import as_sequences
from evalcli.inputs.tags import crf as model
from evalcli.inputs.tags.batches import LABEL_TOKENS, EmissionReader
from evalcli.inputs.tags.resolve import add_extents, choose_tags, keep_tokens, pair_sentences
from evalcli.inputs.tags.roles import EMISSIONS, LABEL, TOKENS
from evalcli.samples import Spec
from evalcli.schemes import canonical
from evalcli.settings.tagging import ViterbiSettings


def resolve(resolver: Resolver, settings: ViterbiSettings) -> Reading:
    first = second = resolver.side("emissions", model.without_crf(resolver.open("emissions")))
    as_sequences(resolver, first, 2)
    if settings.labels is not None:
        second = resolver.side("labels", resolver.open("labels", "tags"))
    first.require(EMISSIONS)
    first.find(TOKENS)
    if first is second:
        first.find(LABEL)
    else:
        choose_tags(resolver, second, LABEL)
    keep_tokens(first, second, settings.writes_conll, resolver.draws)
    count, bos_eos, scheme = count_tags(first), settings.include_bos_eos_tag, canonical(settings.scheme)
    label = second.column(LABEL.name) if LABEL.name in second.chosen else None
    stored = label.class_names if label else None
    given = choose_names(resolver, stored if stored and len(stored) == count else None)
    names = model.tag_names(given, count, bos_eos, first.table.name)
    if label and label.kind == "text" and not (names or first is not second or second.is_fixed(LABEL.name)):
        second.bind(LABEL.name, None, "default")
        resolver.warnings.append(f"The tags in {label.name!r} were not scored: name the ids with --classes.")
    if settings.writes_conll and not (
        names and {TOKENS.name, LABEL_TOKENS} & {*first.chosen, *second.chosen}
    ):
        raise InputError(
            f"{settings.output}: CoNLL needs tag names from --classes, and tokens from a column of text "
            "(--column tokens=NAME) or from CoNLL labels. Without them, write .parquet or .npy."
        )
    crf, labelled = model.load_crf(resolver, settings, count, names), LABEL.name in second.chosen
    facts = {"labelled": labelled, "tags": count, "transitions": model.fingerprint(crf)}
    meaning = model.scheme_tags(names, scheme, bos_eos) if scheme else None
    crf = model.constrained(crf, meaning, scheme) if meaning and scheme else crf
    # A data set may number its labels otherwise than the model does.
    classes = (
        ClassSet(len(stored), stored) if stored and set(stored) & set(names or ()) else ClassSet(count, names)
    )
    sides = add_extents(resolver, [first, second])
    # Scoring a token takes as much memory as 50 emissions, and marginals several float64 copies of them.
    more_paths = (settings.n_best or 0) * (2 + 8 * labelled)
    source = pair_sentences(
        resolver, sides, 1 + (labelled * 50 + more_paths) / count + settings.marginals * 12
    )
    shown = ("include_bos_eos_tag", "transitions_layout", "ignore_index", "marginals", "on_duplicate")
    resolved = {"scheme": scheme} | {name: getattr(settings, name) for name in shown}
    resolved |= {"n_best": settings.n_best} if settings.n_best else {}
    reader = EmissionReader(count, crf, meaning, classes, scheme, settings.ignore_index)
    return resolver.reading(Spec(resolver.command, resolved, names, facts), source, reader, sides)


def count_tags(side: Side) -> int:
    """N, from the emissions' type or else from their first token."""
    name, shape = side.column(EMISSIONS.name).name, side.column(EMISSIONS.name).shape
    count = shape[1] if len(shape) == 2 else None
    for piece in side.table.pieces([name], Plan(1 << 16)) if count is None else ():
        if (count := _first_width(piece.load()[name], len(shape))) is not None:
            break
    if not count:
        raise InputError(f"{side.table.name} holds no scores; expected {EMISSIONS.expects}.")
    limits.check(count, limits.TAGS, "tags", side.table.name)
    return count


def _first_width(column: Column, axes: int) -> int | None:
    rows = as_ragged(column)
    if axes == 3 and (rows.lengths == 1).all():
        rows = as_ragged(rows.values)
    if not len(rows.values):
        return None
    return int(rows.values.lengths[0] if is_list(rows.values) else rows.values.shape[1])
