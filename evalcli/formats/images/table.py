"""A file for each image, as a table whose `mask` column holds their locations: workers decode them."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.registry import NIFTI
from evalcli.formats.table import END, Field, Piece, Plan, Request, Table
from evalcli.ragged import Strings

_FORMATS = {".npy": "npy", ".npz": "npz", NIFTI: "nifti"}


class MaskFiles(Table):
    format = "images"

    def __init__(self, name: str, files: Sequence[Location], ids: Sequence[str] | None) -> None:
        self.name, self.files, self.rows = name, files, len(files)
        self.stems = ids or ()
        self.columns = {"mask": np.fromiter(files, object)} | ({"id": Strings.of(ids)} if ids else {})
        self.fields = {column: Field(column, "text") for column in self.columns}
        self.choices = {"format": (_FORMATS.get(files[0].ending, "images"), "file")}

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        whole = Piece.of({name: self.columns[name] for name in columns})
        return whole.split(plan.rows_of(1 << 8), start, stop)

    def locate(self, row: int) -> str:
        return self.files[row].name


def open_images(listing: Listing, request: Request) -> MaskFiles:
    return MaskFiles(listing.source.name, listing.files, listing.stems())
