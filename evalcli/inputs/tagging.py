"""Whether span-f1 is given a tag for each token, or entities."""

from typing import TYPE_CHECKING

from evalcli.inputs.classes import load_class_names
from evalcli.inputs.pairing import open_sides
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import Role
from evalcli.inputs.tags import resolve as tags
from evalcli.inputs.tags.roles import LABEL, PREDICTION, TOKENS
from evalcli.names import is_usual
from evalcli.settings.tagging import SpanF1Settings

if TYPE_CHECKING:
    from evalcli.inputs.entities.search import Search


def resolve(resolver: Resolver, settings: SpanF1Settings) -> Reading:
    """Tags, unless --match is given or a side has entities and no tags."""
    first, second = open_sides(resolver, "predictions", "tags", "entities")
    if settings.match or not (first.table.conll and second.table.conll):
        from evalcli.inputs.entities.search import Search

        names = load_class_names(settings.classes)
        searches = {side: Search(side, settings, names) for side in dict.fromkeys((first, second))}
        lacking = _lacks_tags(searches[first], PREDICTION), _lacks_tags(searches[second], LABEL)
        if settings.match or (all if first is second else any)(lacking):
            from evalcli.inputs.entities import resolve as entities

            return entities.resolve(resolver, settings, {"prediction": first, "label": second}, searches)
    return tags.resolve(resolver, settings, first, second)


def _lacks_tags(search: "Search", role: Role) -> bool:
    """Whether a side has entities alone to play a role."""
    if not search.lists or (asked := search.side.overrides.get(role.name)):
        return any(each.is_named(asked or "") for each in search.lists)
    has_tokens = any(
        TOKENS.fits(field) and is_usual(name, TOKENS.usual) for name, field in search.table.fields.items()
    )
    fields = (field for field in search.table.fields.values() if role.fits(field))
    usual = [field for field in fields if is_usual(field.name.rpartition(".")[2], role.usual)]
    if has_tokens and any(field.kind == "int" and "." not in field.name for field in usual):
        return False  # ids of tags, which may yet need their names
    return not any(
        search.are_tags(field.name)
        for field in usual
        if not any(each.is_named(field.name) for each in search.lists)
    )
