"""Deciding how entities are read, if the inputs hold any: as offsets into a text, or as strings."""

from collections.abc import Mapping, Sequence

from evalcli.errors import InputError
from evalcli.inputs.classes import ClassSet
from evalcli.inputs.entities import choice, documents, rows
from evalcli.inputs.entities.batches import TEXT_ROLES, DocumentReader
from evalcli.inputs.entities.from_tags import TagReader
from evalcli.inputs.entities.label_studio import Versions
from evalcli.inputs.entities.listed import ListReader
from evalcli.inputs.entities.search import Search
from evalcli.inputs.pairing import pair_rows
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

TAG_ROLES = {"prediction": PREDICTION, "label": LABEL}


def resolve(
    resolver: Resolver, settings: SpanF1Settings, sides: Mapping[str, Side], searches: Mapping[Side, Search]
) -> Reading:
    """`sides` are by role, and may be one object."""
    both, by_text = list(dict.fromkeys(sides.values())), settings.match == "text"
    names = searches[both[0]].classes
    readers: dict[str, ListReader | TagReader] = {}
    free = {side: [*searches[side].lists, *searches[side].empty_lists()] for side in both}
    for role, side in sides.items():
        if len(both) == 2 and not searches[side].lists and (side.table.conll or _has_tokens(side)):
            readers[role] = _tag_reader(resolver, settings, side, role, names)
            continue
        asked = [side.overrides[other] for other in sides if other != role and other in side.overrides]
        own = [each for each in free[side] if not any(map(each.is_named, asked))]
        own = [each for each in own if by_text or each.has_offsets or each.form == "empty"] or own
        found = choice.choose(resolver, side, role, own, alone=len(both) == 2)
        free[side].remove(found)
        choice.bind(resolver, side, role, found := choice.usable(side, found, by_text))
        versions = Versions.of(side.table, found, resolver.given(side.name))
        for key, column in versions.columns.items() if versions else ():
            side.bind(f"{role}:version:{key}", column, "file")
        stored = side.table.fields[found.columns["type"]].class_names if "type" in found.columns else None
        readers[role] = ListReader(role, found, versions, stored or names or (), settings.tag_map)
    _refuse_unread(settings, readers)
    skipped = _find_documents(resolver, sides, readers)
    counting = {role: _counting(resolver, settings, sides, role, reader) for role, reader in readers.items()}
    has_texts = len(both) == 2 and all(map(documents.text_column, both))
    source = pair_rows(
        resolver, both, Sizing(growth=12, scale=0.5), documents.join_texts if has_texts else None
    )
    resolver.gallery = RowGallery(source)
    resolved = (
        {"match": settings.match or "offsets"}
        | shared_settings(settings)
        | ({"trim_spans": True} if settings.trim_spans else {})
    )
    reader = DocumentReader(readers, counting, by_text, settings.trim_spans, skipped)
    return resolver.reading(Spec(resolver.command, resolved), source, reader, both)


def _has_tokens(side: Side) -> bool:
    trial = Side(side.table, side.overrides, side.flag)
    return bool(trial.find(TOKENS)) and any(
        field.kind in ("text", "int") and field.shape for field in trial.free()
    )


def _tag_reader(
    resolver: Resolver, settings: SpanF1Settings, side: Side, role: str, names: Sequence[str] | None
) -> TagReader:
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
        raise InputError("--match concerns entities, but both sides hold tags. Drop it.")
    for name in ("lengths", "token_mask", *["scheme"] * (not any(tagged))):
        if getattr(settings, name) is not None:
            raise InputError(f"{flag(name)} concerns tags, but the input holds entities. Drop it.")


def _find_documents(
    resolver: Resolver, sides: Mapping[str, Side], readers: Mapping[str, ListReader | TagReader]
) -> int | None:
    """Choose the ids and texts, and make each row a document that is scored. How many were set aside."""
    lists = {role: reader for role, reader in readers.items() if isinstance(reader, ListReader)}
    both = list(dict.fromkeys(sides.values()))
    flat = [sides[role] for role, reader in lists.items() if reader.layout.form == "rows"]
    for side in dict.fromkeys(sides[role] for role in lists):
        documents.find_text(side)
        for field in (field for field in side.free() if field.shape and ID.fits(field)):
            side.bind(
                f"unread:{field.name}", field.name, "default"
            )  # a lone entity's id is not its document's
    texts = [side for side in both if "text" in side.chosen]
    for side in both if flat or len(texts) == 2 else ():
        asked = next((each.overrides["id"] for each in both if "id" in each.overrides), None)
        if asked and "id" not in side.overrides and side.named(asked):
            side.bind("id", (side.named(asked) or side.column("id")).name, "name")
        else:
            side.find(documents.id_role(side in flat))
    for side, other in zip(both, both[::-1], strict=True):
        if (
            side in flat
            and (key := "id" if "id" in side.chosen else "text") in side.chosen.keys() & other.chosen
        ):
            rows.add_absent(resolver, side, key, other.head(other.column(key).name))
    for side in flat:
        rows.group_rows(resolver, side, "text")
    if flat and len(texts) < 2:  # or the search for ids would begin anew, among columns that are now lists
        for side in both:
            side.bind("id", side.chosen.get("id"), "file")
    if len(both) == 2 and "text" in (labels := both[1]).chosen:
        labels.bind(
            TEXT_ROLES["label"], labels.chosen["text"], "flag" if "text" in labels.overrides else "name"
        )
        labels.bind("text", None, "default")
    flags = {}
    for side in dict.fromkeys(sides[role] for role in lists if sides[role] not in flat):
        versions = [each.versions for role, each in lists.items() if sides[role] is side and each.versions]
        if (own := documents.unanswered(resolver, side, versions)) is not None:
            flags[side] = own
    return (documents.set_aside(both, flags) or None) if flags else None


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
