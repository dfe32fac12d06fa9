"""The predictions' side and the labels', lined up where either is a folder."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from evalcli.columns import as_strings
from evalcli.errors import InputError
from evalcli.formats.images.table import MaskFiles
from evalcli.formats.listing import natural_order
from evalcli.formats.subset import subset
from evalcli.inputs import ids
from evalcli.inputs.id_columns import declines_ids
from evalcli.inputs.masks.files import ImageFiles, Named, partners
from evalcli.inputs.masks.roles import LABEL, PREDICTION, find_ids, find_masks
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side
from evalcli.inputs.spellings import match_names
from evalcli.ragged import Strings

ROLES = (PREDICTION, LABEL)


def file_sides(
    resolver: Resolver, names: Sequence[str], found: Sequence[ImageFiles | None], ready: Side | None = None
) -> tuple[Side, Side]:
    """Sides of which at least one is a file for each image, with ids that pair them.

    `ready` is the other one, if its columns are chosen already.
    """
    sides: dict[int, Side] = {}
    named: dict[int, Named] = {}
    listings = {index: own.listing for index, own in enumerate(found) if own}
    listings = {index: replace(own, files=natural_order(own.files)) for index, own in listings.items()}
    for index, (name, role) in enumerate(zip(names, ROLES, strict=True)):
        if index in listings:
            named[index] = Named.of(listings[index])
            continue
        side = sides[index] = ready or resolver.side(name, resolver.open(name, "pages"))
        if not ready:
            find_masks(side, role, separate=True)
        if column := find_ids(side, role):
            texts = as_strings(ids.read_ids(side, column)).tolist()
            named[index] = Named(side.table.name, texts, texts)
    by_position = "none" in (resolver.settings.column.get("id"), resolver.settings.labels_column.get("id"))
    if len(named) == 2 and not by_position and (listed := resolver.take_listed()):
        from evalcli.inputs.selection import names_in

        inputs = [
            (own.source, [Strings.of(own.names)]) if at in listings else names_in(sides[at])
            for at, own in named.items()
        ]
        for index, rows in enumerate(listed.rows(inputs)):
            if index in listings:
                listings[index] = replace(listings[index], files=[listings[index].files[row] for row in rows])
            else:
                sides[index].table = subset(sides[index].table, rows)
            named[index] = Named(
                named[index].source, *([each[row] for row in rows] for each in named[index][1:])
            )
    for index, listing in listings.items():
        files, keys = listing.files, named[index].names if resolver.listed else None
        if len(listings) == 2 and (by_position or not any(each.several for each in listings.values())):
            keys = named[0].names if not by_position else named[index].names  # partners, whatever their names
        elif len(listings) == 2:
            places, _, keys = partners(resolver, named[0], named[1])
            files = [files[place] for place in places] if index else files  # so that no join is left
        elif len(named) == 2:
            other = named[1 - index]
            keys = [other.shown[place] for place in partners(resolver, named[index], other).places]
        resolver.tables[names[index]] = table = MaskFiles(listing.source.name, files, keys)
        sides[index] = resolver.side(names[index], table)
        sides[index].bind(ROLES[index].name, "mask", "file")
    return sides[0], sides[1]


def pair_stacks(resolver: Resolver, first: Side, second: Side) -> None:
    """Folders of arrays are read end to end. If their names pair up at all, they must do so throughout."""
    a, b = first.table, second.table
    if a is b or not (a.stems and b.stems) or len(b.fields) > 1:
        return
    from evalcli.formats.folder import FolderTable

    if not (isinstance(a, FolderTable) and isinstance(b, FolderTable)):
        return
    named = Named.of(a.listing), Named.of(b.listing)
    if not match_names(named[0].names, named[1].names).found:
        return
    second.table = b = b.ordered([b.files[place] for place in partners(resolver, *named).places])
    for index in np.flatnonzero(a.file_rows != b.file_rows)[:1]:
        raise InputError(
            " but ".join(f"{side.files[index]} has {side.file_rows[index]:,} rows" for side in (a, b)) + "."
        )


def doubt_name_order(resolver: Resolver, sides: Sequence[Side], what: str = "name order") -> None:
    """For paired sides of which one is files, in case the other has no ids."""
    unnamed = any("id" not in side.chosen for side in sides) and not any(map(declines_ids, sides))
    if unnamed and sides[0].table.rows != 1:
        message = f"One side has no names, so the files were paired with its rows in {what}."
        resolver.doubt("row-order", f"{message} If that is right,", "--column id=none")
