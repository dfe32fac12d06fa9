"""Finding the worst samples again, and the photographs or scans that they are of."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from evalcli.columns import as_strings
from evalcli.errors import InputError
from evalcli.formats.listing import Listing, pictures_under
from evalcli.formats.location import Location
from evalcli.formats.registry import NIFTI, PICTURES
from evalcli.inputs.batch import Source
from evalcli.inputs.ids import lookup, printable
from evalcli.inputs.rows import Paired, RowSource
from evalcli.inputs.spellings import match_names
from evalcli.ragged import Strings

_FIRST_CHANNEL = re.compile("_0000$")  # as nnU-Net names a case's scans


class Photographs(Struct, frozen=True):
    """The folder is listed only when a report asks."""

    named: Paired | None  # the table whose ids the samples go by
    folder: Location | None

    @classmethod
    def of(cls, source: Source, folder: str | None) -> "Photographs":
        tables = source.tables if isinstance(source, RowSource) else ()
        named = next((table for table in tables if "id" in table.chosen), None)
        return cls(named, Location.of(folder) if folder else None)

    def find(self, ids: Sequence[Any]) -> list[tuple[int, Location | str]]:
        if self.named:
            column = str(self.named.chosen["id"])
            every = as_strings(printable(self.named.table.read([column])[column]))
            positions = lookup(Strings.of(map(str, ids)), every).tolist()
        else:
            positions = list(ids)
        if not self.folder:
            return [(position, "") for position in positions]
        names = every.tolist() if self.named else list(map(str, range(max(ids) + 1)))
        try:
            files, lack = _photographs(self.folder, names), f"It was not found in {self.folder}."
        except InputError as error:
            files, lack = {}, str(error)
        return [(position, files.get(position, lack)) for position in positions]


def _photographs(folder: Location, names: Sequence[str]) -> dict[int, Location]:
    files = pictures_under(folder, (*PICTURES, NIFTI))
    if len(files) == len(names) == 1:
        return {0: files[0]}
    stems = Listing(folder, files).stems()
    matches = (match_names(names, own) for own in (stems, [_FIRST_CHANNEL.sub("", stem) for stem in stems]))
    places = max(matches, key=lambda match: (match.found, -match.way)).places.tolist()
    return {position: files[place] for position, place in enumerate(places) if place >= 0}
