"""Deciding how entities are read, if the inputs hold any: as offsets into a text, or as strings."""

from collections.abc import Mapping, Sequence

from evalcli.errors import InputError
from evalcli.formats.entities.brat import BratTable
from evalcli.inputs.classes import ClassSet
from evalcli.inputs.entities import choice, documents, rows
from evalcli.inputs.entities.batches import TEXT_ROLES, DocumentReader
from evalcli.inputs.entities.from_tags import TagReader
from evalcli.inputs.entities.label_studio import Versions
from evalcli.inputs.entities.layouts import EntityList
from evalcli.inputs.entities.listed import ListReader
from evalcli.inputs.entities.search import Search
from evalcli.inputs.pairing import Settled, pair_rows
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import ID, Side
from evalcli.inputs.rows import RowGallery, Sizing
from evalcli.inputs.tags.resolve import choose_tags, shared_settings
from evalcli.inputs.tags.roles import LABEL, PREDICTION, TOKENS
from evalcli.kernels.entities.clues import Counting
from evalcli.options import flag
from evalcli.result import Evidence
from evalcli.samples import Spec
from evalcli.schemes import canonical
from evalcli.settings.tagging import COUNTING, SpanF1Settings

_ONLY_TAGS = "--match concerns entities, but both sides hold tags. Drop it."
TAG_ROLES = {"prediction": PREDICTION, "label": LABEL}


def resolve(
    resolver: Resolver, settings: SpanF1Settings, sides: Mapping[str, Side], searches: Mapping[Side, Search]
) -> Reading:
    """`sides` are by role, and may be one object."""
    both, by_text = list(dict.fromkeys(sides.values())), settings.match == "text"
    for side in both:
        if isinstance(side.table, BratTable):
            resolver.watch(side.table.texts.values())
    readers: dict[str, ListReader | TagReader] = {}
    for role, side in sides.items():
        search = searches[side]
        if not search.lists and (side.table.conll or (len(both) == 2 and _has_tokens(side))):
            readers[role] = _tag_reader(resolver, settings, side, role, search.classes)
            continue
        taken = [
            each.layout.name for each in readers.values() if len(both) == 1 and isinstance(each, ListReader)
        ]
        found = choice.usable(
            side, choice.choose(resolver, search, role, taken, alone=len(both) == 2), by_text
        )
        readers[role] = _list_reader(resolver, settings, search, role, found)
    _refuse_unread(settings, readers)
    settled, skipped = _find_documents(resolver, sides, readers)
    counting = {role: _counting(resolver, settings, sides, role, reader) for role, reader in readers.items()}
    source = pair_rows(resolver, both, Sizing(growth=12, scale=0.5), settled)
    resolver.gallery = RowGallery(source)
    resolved = {"match": settings.match or "offsets"} | shared_settings(settings)
    reader = DocumentReader(readers, counting, by_text, settings.trim_spans, skipped)
    return resolver.reading(Spec(resolver.command, resolved), source, reader, both)


def _list_reader(
    resolver: Resolver, settings: SpanF1Settings, search: Search, role: str, found: EntityList
) -> ListReader:
    side, given = search.side, resolver.given(search.side.name)
    choice.bind(resolver, side, role, found)
    versions = Versions.of(side.table, found, given)
    for key, column in versions.columns.items() if versions else ():
        side.bind(f"{role}:version:{key}", column, "file")
    stored = side.table.fields[found.columns["type"]].class_names if "type" in found.columns else None
    return ListReader(
        role, found, versions, given.get("annotator"), stored or search.classes or (), settings.tag_map
    )


def _has_tokens(side: Side) -> bool:
    trial = Side(side.table, side.overrides, side.flag)
    return bool(trial.find(TOKENS)) and any(
        field.kind in ("text", "int") and field.shape for field in trial.free()
    )


def _tag_reader(
    resolver: Resolver, settings: SpanF1Settings, side: Side, role: str, names: Sequence[str] | None
) -> TagReader:
    if settings.labels is None:
        raise InputError(_ONLY_TAGS)
    choose_tags(resolver, side, TAG_ROLES[role])
    if TOKENS.name not in side.chosen:
        raise InputError(
            f"{side.table.name} holds tags without their tokens, which cannot be compared with entities."
        )
    field = side.column(role)
    known = field.class_names or (names if field.kind != "text" else None)
    classes = ClassSet(len(known), known) if known else ClassSet()
    return TagReader(role, classes, canonical(settings.scheme), settings.ignore_index, settings.tag_map)


def _refuse_unread(settings: SpanF1Settings, readers: Mapping[str, ListReader | TagReader]) -> None:
    tagged = [isinstance(reader, TagReader) for reader in readers.values()]
    if all(tagged):
        raise InputError(_ONLY_TAGS)
    for name in ("lengths", "token_mask", *["scheme"] * (not any(tagged))):
        if getattr(settings, name) is not None:
            raise InputError(f"{flag(name)} concerns tags, but the input holds entities. Drop it.")


def _find_documents(
    resolver: Resolver, sides: Mapping[str, Side], readers: Mapping[str, ListReader | TagReader]
) -> tuple[Settled, int]:
    """Choose the texts, and make each row a document that is scored. With how many were set aside."""
    lists = {role: reader for role, reader in readers.items() if isinstance(reader, ListReader)}
    both, listing = list(dict.fromkeys(sides.values())), list(dict.fromkeys(sides[role] for role in lists))
    flat = [sides[role] for role, reader in lists.items() if reader.layout.form == "rows"]
    for side in listing:
        documents.find_text(resolver, side)
    has_texts = len(both) == 2 and all("text" in side.chosen for side in both)
    if has_ids := bool(flat) or has_texts:
        documents.find_ids(both, flat)
    for side in () if has_ids else listing:  # a lone entity's id must not pass for its document's
        for field in (field for field in side.free() if field.shape and ID.fits(field)):
            side.bind(f"unread:{field.name}", field.name, "default")
    rows.as_documents(resolver, both, flat)
    if len(both) == 2 and "text" in (labels := both[1]).chosen:
        labels.bind(
            TEXT_ROLES["label"], labels.chosen["text"], "flag" if "text" in labels.overrides else "name"
        )
        labels.bind("text", None, "default")
    flags = {}
    for side in (side for side in listing if side not in flat):
        versions = [each.versions for role, each in lists.items() if sides[role] is side and each.versions]
        flags[side] = documents.unanswered(resolver, side, versions)
    skipped = documents.set_aside(resolver, both, flags)
    if has_texts and documents.pair_by_text(resolver, *both):
        return "rows", skipped
    return ("ids" if has_ids else None), skipped


def _counting(
    resolver: Resolver,
    settings: SpanF1Settings,
    sides: Mapping[str, Side],
    role: str,
    reader: ListReader | TagReader,
) -> Counting:
    if isinstance(reader, TagReader):
        if settings.match != "text" and not any(map(documents.text_column, sides.values())):
            raise InputError(
                f"{sides[role].table.name} holds tags, and the other side offsets without a text, so nothing "
                "shows what those count. Save the text beside them, as the tokens joined by spaces.",
                "--match text",
            )
        return Counting("chars", "exclusive")
    unit, ends = COUNTING[role]
    counting = Counting(getattr(settings, unit), getattr(settings, ends))
    if reader.layout.has_offsets:
        value = f"{counting.unit or 'chars'}, ends {counting.ends or 'exclusive'}"
        by: Evidence = "flag" if any(counting) else "default"
        resolver.decide(
            sides[role].name, f"{role} offsets", value, by, f"{flag(unit)} UNIT {flag(ends)} KIND"
        )
    return counting
