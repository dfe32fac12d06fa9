"""Which list of entities is the predictions', and which the labels'."""

from collections.abc import Sequence

from msgspec.structs import replace

from evalcli.errors import InputError, examples, nearest
from evalcli.inputs.entities.layouts import ASKED, EntityList
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side
from evalcli.result import Evidence

_EXPECTED = "a list of start, end and label, or with --match text of text and label"


def _rank(found: EntityList, role: str) -> int:
    """A list of predictions may well be empty. Otherwise one that is yields to any that could be meant."""
    order = [(role, False), *[(role, True)] * (role == "prediction"), ("either", False), ("", False)]
    order += [(role, True), ("either", True), ("", True)]
    kind = found.standing, found.form == "empty"
    return order.index(kind) if kind in order else len(order) + kind[1]


def choose(resolver: Resolver, side: Side, role: str, lists: Sequence[EntityList], alone: bool) -> EntityList:
    """`alone` says that the table holds no other role, so that any of its lists will do."""
    names = [each.name for each in lists]
    if asked := side.overrides.get(role):
        if not (found := [each for each in lists if each.is_named(asked)]):
            hint = nearest(asked, names) if lists else f"Expected {_EXPECTED}."
            raise InputError(
                f"{side.table.name}: {asked!r} holds no entities, for {side.flag} {role}. {hint}"
            )
        return found[0]
    ranked = sorted(lists, key=lambda each: _rank(each, role))
    ranked = [each for each in ranked if alone or each.standing in (role, "either", "")]
    if not ranked:
        what, advice = (
            ("true", ", or give them with --labels")
            if role == "label" and not alone
            else ("predicted" if role == "prediction" else "true", "")
        )
        raise InputError(
            f"{side.table.name}: no column of {what} entities ({_EXPECTED}) among "
            f"{examples(side.table.fields, 12)}. Name it with {side.flag} {role}=NAME, or its keys with "
            f"start=NAME,end=NAME,type=NAME{advice}.",
            *["--labels FILE"] * bool(advice),
        )
    best, *others = ranked
    if tied := [
        each.name for each in others if _rank(each, role) == _rank(best, role) and best.form != "empty"
    ]:
        raise InputError(
            f"{side.table.name}: the columns {examples([best.name, *tied])} could each hold the {role}s. "
            f"Choose one with {side.flag} {role}=NAME.",
            *(side.asking(role, name) for name in (best.name, *tied)),
        )
    for other in others[:1]:
        message = (
            f"{side.table.name}: {best.name!r} was read as the {role}s, and {other.name!r} was not. For that "
            "one,"
        )
        outcomes = (
            ("perfect", "poor")
            if other.standing in (role, "either")
            else ("poor",)
            if best.form == "empty"
            else None
        )
        if outcomes:
            resolver.doubt("unused-column", message, side.asking(role, other.name), *outcomes)
    if best.form == "results" and best.standing == "label" != role:
        message = f"{side.table.name} holds no predictions, so its {best.name} were scored as if they were."
        resolver.doubt("own-labels", message, "", "perfect")
    return best


def usable(side: Side, found: EntityList, by_text: bool) -> EntityList:
    """With only the keys that are read. Whatever it lacks is an error."""
    where = f"{side.table.name}: {found.name!r}" if found.name else side.table.name
    for key in ASKED:
        side.bind(key, None, "default")
        if side.overrides.get(key, "none") != "none" and key not in found.keys and found.form != "empty":
            raise InputError(f"{where} has no key or place {side.overrides[key]!r}, for {side.flag} {key}.")
    if found.unread and "type" not in side.overrides:
        keys = [name.rpartition(".")[2] for name in found.unread]
        raise InputError(
            f"{where} has no key that is named as an entity's type is, among {examples(keys)}. Name it with "
            f"{side.flag} type=NAME, or score the spans alone with type=none.",
            *(side.asking("type", key) for key in keys),
        )
    if not (by_text or found.has_offsets or found.form == "empty"):
        raise InputError(
            f"{where} holds entities without offsets. To compare their texts, pass --match text.",
            "--match text",
        )
    if (
        by_text and "mention" in found.keys and found.form != "by type"
    ):  # a language model's offsets are seldom right
        unread = ("start", "end", "word", "index")
        columns, places = (
            {key: at for key, at in own.items() if key not in unread} for own in (found.columns, found.places)
        )
        return replace(found, columns=columns, places=places)
    return found


def bind(resolver: Resolver, side: Side, role: str, found: EntityList) -> None:
    """Its columns go into batches as ROLE:KEY."""
    for key, column in found.columns.items():
        side.bind(f"{role}:{key}", column, "name")
    shown = found.columns.get("type" if found.form != "by type" else "") or next(iter(found.columns.values()))
    side.bind(role, shown, "name", pin=found.name)
    own = {key: f"place {at + 1}" for key, at in found.places.items()}
    own = own or {key: column.rpartition(".")[2] for key, column in found.columns.items()}
    keys = ", ".join(f"{key}={own[key]}" for key in (*ASKED, "word") if key in own)
    values = {
        "empty": "none at all",
        "by type": "a list of strings for each type",
        "rows": f"one in each row ({keys})",
    }
    value = values.get(found.form, keys) + ", joined from word pieces" * ("index" in found.keys)
    by: Evidence = "flag" if side.overrides.keys() & ASKED else "values" if found.places else "name"
    resolver.decide(side.name, f"{role} entities", value, by, f"{side.flag} {'|'.join(ASKED)}=NAME")
