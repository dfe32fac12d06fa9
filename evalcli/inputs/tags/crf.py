"""The tags that decoding runs on, and a CRF's scores for moves, starts and ends."""

import shlex
from collections.abc import Sequence

import numpy as np

from evalcli import limits
from evalcli.columns import as_strings, to_host
from evalcli.errors import InputError, examples
from evalcli.formats.arrays.table import ArrayTable
from evalcli.formats.table import Field, Table
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Role, Side
from evalcli.inputs.shapes import dense
from evalcli.kernels.backend import Crf
from evalcli.kernels.digest import digest
from evalcli.options import flag
from evalcli.ragged import Array
from evalcli.schemes import FOREIGN, TagSet, is_special, not_a_tag, not_in_scheme, scheme_index
from evalcli.settings.tagging import ViterbiSettings

CRF_PARTS = ("transitions", "start_transitions", "end_transitions")


def read_scores(
    resolver: Resolver, name: str, shape: tuple[int, ...], tags: Sequence[str] | None = None
) -> Array:
    """The setting `name` as float64 of that shape, with no NaN or +inf; zeros if it was not given."""
    if getattr(resolver.settings, name) is None:
        return np.zeros(shape)
    table = resolver.open(name)
    field = stored_as(table, name) or Side(table).only(_role(name))
    if field and field.name in table.members:  # its neighbours may be longer
        table = ArrayTable(table.name, table.format, {field.name: table.members[field.name]})
    limits.check(table.count_rows(), limits.TAGS, "rows", table.name)
    if field:
        column = table.read([field.name]).get(field.name, np.zeros(0))
        scores = np.asarray(to_host(dense(column, table.locate, "scores")), np.float64)
    elif len(shape) == 2 and not isinstance(table, ArrayTable):
        scores = _sheet(table, shape[0], tags)
    else:
        member = f" Name one as {table.name}:NAME." if table.files else ""
        raise InputError(
            f"{table.name}: expected one array of {name}, but found {examples(table.fields)}.{member}"
        )
    if np.squeeze(scores).shape != tuple(size for size in shape if size != 1):
        raise _misshapen(table, scores.shape, shape)
    scores = scores.reshape(shape)
    if (bad := ~(scores < np.inf)).any():
        index = np.argwhere(bad)[0].tolist()
        raise InputError(
            f"{table.name}: the score at {index} is {scores[tuple(index)]}; "
            "expected a number, or -inf to forbid it."
        )
    return scores


def without_crf(table: Table) -> Table:
    """An archive without the weights that lie beside its sequences, and are not as many."""
    weights = {field.name for name in CRF_PARTS if table.members and (field := stored_as(table, name))}
    rest = {name: member for name, member in table.members.items() if name not in weights}
    return ArrayTable(table.name, table.format, rest, table.files) if weights and rest else table


def stored_as(table: Table, name: str) -> Field | None:
    """The array of that name, as among the weights of a model."""
    return Side(table).find(_role(name))


def _role(name: str) -> Role:
    return Role(name, (name,), lambda field: field.kind in ("int", "float"), "numbers")


def _misshapen(table: Table, found: tuple[int, ...], shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"{table.name} has shape {found}; expected {shape}, as the emissions have {shape[0]} tags."
    )


def _sheet(table: Table, count: int, tags: Sequence[str] | None) -> Array:
    """A column for each tag, as pandas saves a matrix. Named rows and columns are put in id order."""
    fields = list(table.fields.values())
    index = next((field for field in fields if field.is_index or field.kind == "text"), None)
    if index is None and len(fields) == count + 1:
        index = fields[0]
    titles = [field.name for field in fields if field is not index]
    if any(table.fields[title].shape or table.fields[title].kind not in ("int", "float") for title in titles):
        raise InputError(
            f"{table.name}: expected a column of numbers for each tag, but found {examples(titles)}."
        )
    if (found := (table.count_rows(), len(titles))) != (count, count):
        raise _misshapen(table, found, (count, count))
    columns = table.read(list(table.fields))
    rows = as_strings(columns[index.name]).tolist() if index else titles
    ids = [str(tag) for tag in range(count)]

    def order(found: list[str]) -> list[int]:
        wanted = ids if sorted(found) == sorted(ids) else list(tags or titles)
        if sorted(found) != sorted(set(wanted)):
            raise InputError(
                f"{table.name} is headed {examples(found)}; "
                f"expected the tags {examples(wanted)}, or their ids."
            )
        return [found.index(tag) for tag in wanted]

    return np.stack([columns[titles[at]] for at in order(titles)], axis=1).astype(np.float64)[order(rows)]


def tag_names(names: Sequence[str] | None, count: int, bos_eos: bool, emissions: str) -> list[str] | None:
    if names is None:
        return None
    if bos_eos and len(names) == count - 2:
        return [*names, "<eos>", "<bos>"]
    if len(names) != count:
        raise InputError(
            f"{emissions} has scores for {count} tags, but --classes has {len(names)} names: "
            f"{examples(names)}. Expected one for each, in id order."
        )
    return list(names)


def load_crf(resolver: Resolver, settings: ViterbiSettings, count: int, names: Sequence[str] | None) -> Crf:
    transitions = read_scores(resolver, "transitions", (count, count), names)
    for name in CRF_PARTS[:1] if settings.include_bos_eos_tag else CRF_PARTS:
        for table in resolver.tables.values() if getattr(settings, name) is None else ():
            if table.members and stored_as(table, name):
                message = (
                    f"{table.name} holds {name}, which were not used. To decode with them, pass the file"
                )
                remedy = f"{flag(name)} {shlex.quote(table.name)}"
                resolver.doubt("unused-scores", f"{message} as {flag(name)} too.", remedy)
    if settings.transitions_layout == "to-from":
        transitions = np.ascontiguousarray(transitions.T)
    if not settings.include_bos_eos_tag:
        start = read_scores(resolver, "start_transitions", (count,))
        return Crf(transitions, start, read_scores(resolver, "end_transitions", (count,)))
    if count < 2:
        raise InputError("--include-bos-eos-tag needs at least two tags, but the emissions have one.")
    return Crf(transitions, transitions[-1], transitions[-2])


def fingerprint(crf: Crf) -> str:
    return f"{int(digest(*(digest(part)[None] for part in crf))[0]):016x}"


def scheme_tags(names: Sequence[str] | None, scheme: str, bos_eos: bool) -> TagSet:
    """What the tags mean. Special ones are never chosen, and any other must belong to the scheme."""
    if names is None:
        raise InputError(
            "--scheme needs the tags' names. Give them in id order with --classes.", "--classes FILE"
        )
    special = [is_special(name) or (bos_eos and n >= len(names) - 2) for n, name in enumerate(names)]
    tags = TagSet(["" if flag else name for name, flag in zip(names, special, strict=True)], scheme == "io")
    index = scheme_index(scheme)
    for tag, name in enumerate(names):
        if not (tags.is_tag[tag] or special[tag]):
            raise InputError(f"--classes, id {tag}: {not_a_tag(name)} To decode such tags, drop --scheme.")
        if FOREIGN[index, tags.prefixes[tag]]:
            raise InputError(f"--classes, id {tag}: {not_in_scheme(name, scheme)}")
    moves, starts, ends = tags.allowed(index)
    inside = tags.letters != 0
    whole = starts & (ends | moves[:, ends & inside].any(axis=1))  # opens a span of one token or of two
    if inside.any() and not whole[inside].any():
        raise InputError(f"--scheme {scheme} can make no entity of the tags {examples(names, 8)}.")
    return tags


def constrained(crf: Crf, tags: TagSet, scheme: str) -> Crf:
    allowed = tags.allowed(scheme_index(scheme))
    return Crf(*(np.where(legal, scores, -np.inf) for legal, scores in zip(allowed, crf, strict=True)))
