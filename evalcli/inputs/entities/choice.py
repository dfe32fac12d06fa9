"""Which list of entities is the predictions', and which the labels'."""

from collections.abc import Sequence

from msgspec.structs import replace

from evalcli.errors import InputError, examples, nearest
from evalcli.inputs.entities.layouts import ASKED, ROLES, EntityList, is_truth, standing
from evalcli.inputs.entities.search import Search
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


def choose(resolver: Resolver, search: Search, role: str, taken: Sequence[str], alone: bool) -> EntityList:
    """Among those not `taken`. `alone` says that the table holds no other role, so that any list will do."""
    side = search.side
    taken = [*taken, *(name for other, name in side.overrides.items() if other in ROLES and other != role)]
    lists = [each for each in (*search.lists, *search.empty_lists()) if not any(map(each.is_named, taken))]
    if asked := side.overrides.get(role):
        if not (found := [each for each in lists if each.is_named(asked)]):
            search.refuse_mixed(field for field in [side.named(asked)] if field)
            hint = nearest(asked, [each.name for each in lists]) if lists else f"Expected {_EXPECTED}."
            raise InputError(
                f"{side.table.name}: {asked!r} holds no entities, for {side.flag} {role}. {hint}"
            )
        return found[0]
    lists = [each for each in lists if search.by_text or each.has_offsets or each.form == "empty"] or lists
    ranked = sorted(lists, key=lambda each: _rank(each, role))
    if not any(each.form != "empty" for each in ranked):
        search.refuse_mixed(field for field in side.table.fields.values() if standing(field.name))
    if not ranked or not (alone or taken or ranked[1:]):
        advice = "" if alone else ", or give the true ones with --labels"
        raise InputError(
            f"{side.table.name}: no column of {'true' if ranked or role == 'label' else 'predicted'} "
            f"entities ({_EXPECTED}) among {examples(side.table.fields, 12)}. Name it with {side.flag} "
            f"{role}=NAME, or its keys with start=NAME,end=NAME,type=NAME{advice}.",
            *["--labels FILE"] * (not alone),
        )
    best, *others = ranked
    tied = [each for each in others if _rank(each, role) == _rank(best, role) and best.form != "empty"]
    if not (alone or taken or best.standing == role or any(is_truth(each.name) for each in others)):
        tied = others  # no name says which side is which
    if tied:
        raise InputError(
            f"{side.table.name}: the columns {examples(each.name for each in (best, *tied))} could each hold "
            f"the {role}s. Choose one with {side.flag} {role}=NAME.",
            *(side.asking(role, each.name) for each in (best, *tied)),
        )
    for other in (each for each in others[:1] if each.standing in (role, "either") or best.form == "empty"):
        message = f"{side.table.name}: {best.name!r} was read as the {role}s, and {other.name!r} was not."
        if alone or taken:  # or it may yet be the labels
            resolver.doubt(
                "unused-column", f"{message} For that one,", side.asking(role, other.name), "perfect", "poor"
            )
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
    if by_text and "mention" in found.keys and found.form != "by type":
        unread = ("start", "end", "word", "index")  # a language model's offsets are seldom right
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
