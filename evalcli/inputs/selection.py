"""--ids: the list of the samples to score, and finding them in an input."""

from collections.abc import Sequence

import numpy as np

from evalcli import limits
from evalcli.columns import Column, as_strings, factorize
from evalcli.errors import InputError, examples
from evalcli.formats.registry import TABLES
from evalcli.formats.subset import ROW_NUMBER, Subset, subset
from evalcli.formats.text.decoding import read_text
from evalcli.inputs import ids
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import SAMPLE_KEY, Side, is_id_name
from evalcli.inputs.spellings import match_names, note_match
from evalcli.ragged import Array, Strings

_OVERRULE = "--ids FILE"
_NUMBERED = " Without ids, its rows go by their numbers from 0."


class Selection:
    """The distinct ids, in the list's order."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver, listing = resolver, resolver.listing("ids")
        self.name = listing.source.name if listing else "ids"
        if listing and not (listing.several or listing.member or listing.source.ending in TABLES):
            lines = read_text(listing.source, limits.TEXT_FILE_BYTES).split("\n")
            names = list(filter(None, map(str.strip, lines)))
        else:
            names = _in_table(resolver)
        self.names = list(dict.fromkeys(names[1:] if names and is_id_name(names[0]) else names))
        if not self.names:
            raise InputError(f"--ids: {self.name} lists no sample.")
        resolver.decide("ids", "samples", f"{len(self.names):,} listed", "flag", _OVERRULE)

    def places(self, *spellings: Column) -> Array:
        """Each listed id's first row, or -1, in whichever of an input's columns of names has the most."""
        best = np.full(len(self.names), -1)
        for column in spellings:
            own = Strings.of(self.names) if isinstance(column, Strings) else self._as_numbers()
            if (rows := ids.lookup(own, column)).min() < 0:
                distinct = factorize(column)[1]
                match = match_names(self.names, others := as_strings(distinct).tolist())
                rows = np.append(ids.lookup(distinct, column), -1)[match.places]
                if match.found > (best >= 0).sum():
                    note_match(self.resolver, match, self.names, others, _OVERRULE, "ids")
            best = max(best, rows, key=lambda found: np.count_nonzero(found >= 0))
            if best.min() >= 0:
                break
        return best

    def _as_numbers(self) -> Column:
        """If they all are, so that a long column of numbers need not become text."""
        are_numbers = all(
            name.isdecimal() and len(name) < 19 and name == str(int(name)) for name in self.names
        )
        return np.array(list(map(int, self.names))) if are_numbers else Strings.of(self.names)

    def require(self, places: Array, where: str, known: Column, advice: str = "") -> None:
        if missing := [self.names[at] for at in np.flatnonzero(places < 0).tolist()]:
            raise InputError(
                f"--ids: {len(missing):,} of the {len(self.names):,} ids in {self.name} are not in {where}: "
                f"{examples(missing)}. It has {examples(known[:4].tolist(), 3) or 'none'}.{advice}"
            )

    def rows(self, where: str, *spellings: Column) -> Array:
        """Those of the listed ids, which must all be there, ascending and with any repeats."""
        self.require(places := self.places(*spellings), where, spellings[0])
        codes = factorize(spellings[0])[0]
        return np.flatnonzero(np.isin(codes, codes[places]))

    def rows_in(self, side: Side, column: str) -> Array:
        """By a table's ids, or by the files' names beside them."""
        columns = dict.fromkeys([column, *["file_name"] * ("file_name" in side.table.fields)])
        first, *others = (side.head(name) for name in columns)
        return self.rows(side.table.name, ids.printable(first), *others)

    def restrict(self, sides: Sequence[Side]) -> None:
        """Leave each side, the predictions' being the first, with the listed samples alone."""
        first, named = sides[0], [side for side in sides if "id" in side.chosen]
        if not named:
            numbers = np.arange(first.table.count_rows())
            self.require(
                places := ids.lookup(self._as_numbers(), numbers), first.table.name, numbers, _NUMBERED
            )
        lead = named[0] if named else first
        own = {side: self.rows_in(side, side.column("id").name) for side in named} or {lead: np.sort(places)}
        total, rows = lead.table.count_rows(), own[lead]
        chosen = [side for side in sides if side not in own and side.table.count_rows() != total]
        for side in (side for side in chosen if side.table.count_rows() != len(self.names)):
            raise InputError(
                f"--ids: {side.table.name} has no ids and {side.table.count_rows():,} rows; expected one for "
                f"each of the {total:,} in {lead.table.name}, or of the {len(self.names):,} that are listed."
            )
        if chosen:  # it holds only the listed samples, as a loader that follows the list would give them
            own[lead] = rows = self.places(lead.head(lead.column("id").name)) if named else places
        if chosen and (np.diff(rows) < 0).any():
            message = (
                f"{chosen[0].table.name} has no ids, so its rows were taken to be in the order of --ids."
            )
            self.resolver.doubt("row-order", message)
        for side in (side for side in sides if side not in chosen):
            side.table = (subset if named else Subset)(side.table, own.get(side, rows))
        if not named:
            first.bind("id", ROW_NUMBER, "flag", pin="")


def _in_table(resolver: Resolver) -> list[str]:
    given = resolver.sources["ids"]
    if isinstance(given, list | tuple | set | frozenset | range):
        return list(map(str, sorted(given, key=str) if isinstance(given, set | frozenset) else given))
    table = resolver.open("ids")
    if (
        table.format == "CSV" and len(table.fields) == 1
    ):  # its first line may be an id, whatever it looks like
        table = resolver.open("ids", header="no")
    side, asked = Side(table, flag=""), resolver.given("ids").get("key")
    only = next(iter(table.fields.values())) if len(table.fields) == 1 else None
    key = side.named(asked) if asked else only or side.find(SAMPLE_KEY)
    if key is None or not SAMPLE_KEY.fits(key):
        raise InputError(
            f"--ids: {table.name} has no column of ids among {examples(table.fields, 12)}. "
            "Choose one with --read ids.key=NAME."
        )
    return as_strings(ids.read_ids(side, key.name)).tolist()
