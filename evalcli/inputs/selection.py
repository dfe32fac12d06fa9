"""--ids: the list of the samples to score, and leaving the others out of an input."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from evalcli import limits
from evalcli.columns import Column, as_strings, factorize
from evalcli.errors import InputError, examples
from evalcli.formats.location import Location
from evalcli.formats.registry import TABLES
from evalcli.formats.subset import ROW_NUMBER, Subset, subset
from evalcli.formats.text.csv_layout import split_rows
from evalcli.formats.text.decoding import read_text
from evalcli.inputs import ids
from evalcli.inputs.classes import class_number
from evalcli.inputs.lookups import ABSENT, AMBIGUOUS, find
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import SAMPLE_KEY, Side
from evalcli.inputs.spellings import match_names
from evalcli.names import is_usual
from evalcli.ragged import Array

_HEADERS = "case patient subject study series scan sample index"  # beside the usual names of ids


class Selection:
    """The distinct ids, in the list's order."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver, listing = resolver, resolver.listing("ids")
        self.name = listing.source.name if listing else "the list"
        header = resolver.given("ids").get("header")
        lines = _lines(listing.source) if listing and not (listing.several or listing.member) else None
        names = _in_table(resolver) if lines is None else lines[header == "yes" :]
        self.names = list(dict.fromkeys(names))
        if not self.names:
            raise InputError(f"--ids: {self.name} lists no sample.")
        if len(names) > 2 and set(self.names) <= {"0", "1"}:
            raise InputError(
                f"--ids: {self.name} holds a flag for each row; expected the ids of those to score."
            )
        if names[0] == "0" and listing and listing.source.ending == ".csv" and not header:
            message = (
                f"{self.name} begins with a line 0, which was read as an id. If pandas wrote it as a header,"
            )
            resolver.doubt("header", message, "--read ids.header=yes")
        headers = [] if header else [at for at, name in enumerate(self.names[:10]) if _is_header(name)]
        self._heading = headers[0] + 1 if headers else 0  # lines that may be a title and a header

    def places(self, *columns: Column) -> Array:
        """Each listed id's first row, or -1, in whichever of an input's columns of names fits best."""
        found = [find(self.names, columns[0])]
        found += [find(self.names, column) for column in columns[1:] if found[0].fit < (len(self.names), 0)]
        best, *others = sorted(found, key=lambda each: each.fit, reverse=True)
        for at in np.flatnonzero(best.rows == AMBIGUOUS)[:1]:
            raise InputError(
                f"--ids: {self.names[at]!r} in {self.name} fits several samples. Spell it in full."
            )
        if any(each.fit == best.fit and (each.rows != best.rows).any() for each in others):
            message = (
                f"The entries of {self.name} were read as ids, and fit other images' file names as well."
            )
            self.resolver.doubt("image-ids", message)
        rows = self._without_heading(best.rows)
        self.resolver.decide("ids", "samples", f"{len(self.names):,} listed", "flag", "--ids FILE")
        return rows

    def _without_heading(self, rows: Array) -> Array:
        """The first input that has any of the ids settles whether those lines name samples."""
        if (rows < 0).all():
            return rows
        start, self._heading = self._heading * bool((rows[: self._heading] < 0).all()), 0
        self.names = self.names[start:]
        return rows[start:]

    def require(self, places: Array, where: str, known: Column, advice: str = "") -> None:
        if missing := [self.names[at] for at in np.flatnonzero(places < 0).tolist()]:
            advice += " For a header, pass --read ids.header=yes." * (missing == self.names[:1] != self.names)
            raise InputError(
                f"--ids: {len(missing):,} of the {len(self.names):,} ids in {self.name} are not in {where}: "
                f"{examples(missing)}. It has {examples(known[:4].tolist(), 3) or 'none'}.{advice}"
            )

    def rows(self, inputs: Sequence[tuple[str, Sequence[Column]]]) -> list[Array]:
        """For named inputs, each with its ids and any other names, the listed rows with any repeats.

        A list that is spelt as one input alone spells them follows that one's pairing with the others.
        """
        found, rows = [self.places(*columns) for _, columns in inputs], []
        found = [places[-len(self.names) :] for places in found]  # a later input may have shown a heading
        lead = max(range(len(inputs)), key=lambda at: np.count_nonzero(found[at] >= 0))
        for (where, (own, *_)), places in zip(inputs, found, strict=True):
            if (places < 0).all() and (found[lead] >= 0).all():
                names = (as_strings(each).tolist() for each in (inputs[lead][1][0], own))
                places = match_names(next(names), next(names)).places[found[lead]]
            self.require(places, where, own)
            codes = factorize(own)[0]
            rows.append(np.flatnonzero(np.isin(codes, codes[places])))
        return rows

    def restrict(self, sides: Sequence[Side]) -> None:
        """Leave each side with the listed samples alone."""
        named = [side for side in sides if "id" in side.chosen]
        lead = named[0] if named else max(sides, key=lambda side: side.table.count_rows())
        own = dict(zip(named, self.rows(list(map(names_in, named))), strict=True)) if named else {}
        if len(named) < len(sides):
            own |= self._by_position(lead, [side for side in sides if side not in named], own)
        for side, rows in own.items():
            side.table = subset(side.table, rows) if named else Subset(side.table, rows, side is lead)
        if not named:
            lead.bind("id", ROW_NUMBER, "flag", pin="")

    def _by_position(
        self, lead: Side, others: Sequence[Side], own: Mapping[Side, Array]
    ) -> dict[Side, Array]:
        """The rows of `lead`, and of the others that are as long. The rest hold just the listed ones."""
        total = lead.table.count_rows()
        places = factorize(self.places(*names_in(lead)[1]) if own else self._row_numbers(lead, total))[1]
        cut = [side for side in others if side.table.count_rows() != total]
        for side in (side for side in cut if side.table.count_rows() != len(places)):
            raise InputError(
                f"--ids: {side.table.name} has no ids and {side.table.count_rows():,} rows; expected one for "
                f"each of the {total:,} in {lead.table.name}, or of the {len(places):,} that are listed."
            )
        if (np.diff(places) < 0).any() and (cut or (own and len(places) == total)):
            order = (
                f"{self.name}, not of {lead.table.name}" if cut else f"{lead.table.name}, not of {self.name}"
            )
            message = (
                f"{(cut or others)[0].table.name} has no ids, and was taken to be in the order of {order}."
            )
            self.resolver.doubt("row-order", message)
        rows = places if cut else own.get(lead, np.sort(places))
        return {side: rows for side in (lead, *others) if side not in cut}

    def _row_numbers(self, side: Side, total: int) -> Array:
        """A name that only holds a number, as case_007 does, is none."""
        numbers = (
            class_number(name) if name[:1] != "0" or not name[1:2].isdecimal() else None
            for name in self.names
        )
        places = np.array([ABSENT if number is None or number >= total else number for number in numbers])
        places = self._without_heading(places)
        self.require(
            places, side.table.name, np.arange(min(total, 4)), " Without ids, rows go by their numbers."
        )
        self.resolver.decide("ids", "samples", f"{len(places):,} listed by row number", "flag", "--ids FILE")
        return places


def names_in(side: Side) -> tuple[str, list[Column]]:
    """A table's name, its ids, and any files' names beside them."""
    columns = dict.fromkeys([side.column("id").name, *["file_name"] * ("file_name" in side.table.fields)])
    return side.table.name, [ids.printable(side.head(name)) for name in columns]


def _is_header(line: str) -> bool:
    """Such as PassengerId, but not Madrid."""
    return is_usual(line, [*SAMPLE_KEY.usual, _HEADERS]) or bool(re.search(r"([ _-]id|Id|ID)$", line))


def _lines(file: Location) -> list[str] | None:
    """Those of a text file, or of a single column of CSV, as typed. None for any other table."""
    if file.ending in TABLES and TABLES[file.ending].name != "CSV":
        return None
    text = re.sub(r"\A(\s*# .*\n)*", "", read_text(file, limits.TEXT_FILE_BYTES))
    rows = (
        (cells for _, cells in split_rows(text, file.name))
        if file.ending in TABLES
        else zip(text.split("\n"))
    )
    filled = [[cell.strip() for cell in cells if cell.strip()] for cells in rows]
    return None if any(cells[1:] for cells in filled) else [cells[0] for cells in filled if cells]


def _in_table(resolver: Resolver) -> list[str]:
    given, asked = resolver.sources["ids"], resolver.given("ids")
    if isinstance(given, list | tuple | set | frozenset | range):
        return list(map(str, sorted(given, key=str) if isinstance(given, set | frozenset) else given))
    table = resolver.open("ids")
    if table.format == "CSV":  # as typed: 1.10 is not 1.1
        table = resolver.open_as(replace(resolver.request("ids"), text=tuple(table.fields)))
    side, fields = Side(table, flag=""), [field for field in table.fields.values() if not field.is_index]
    key = (
        side.named(asked["key"])
        if "key" in asked
        else fields[0]
        if len(fields) == 1
        else side.find(SAMPLE_KEY)
    )
    if key is None or not (SAMPLE_KEY.fits(key) or key.kind == "bool"):
        raise InputError(
            f"--ids: {table.name} has no column of ids among {examples(table.fields, 12)}. "
            "Choose one with --read ids.key=NAME."
        )
    column = ids.printable(side.head(key.name))
    names = [
        name.strip() for name in as_strings(column.astype(int) if key.kind == "bool" else column).tolist()
    ]
    return list(filter(None, names))
