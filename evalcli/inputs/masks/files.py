"""Masks that are a file each: telling them from stacks of masks, and reading them as a table."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalcli.columns import take
from evalcli.errors import InputError
from evalcli.formats import open_table, paths
from evalcli.formats.table import Field, Piece, Plan, Table
from evalcli.inputs.masks.channels import Channels
from evalcli.inputs.masks.roles import LABEL, find_masks
from evalcli.inputs.roles import Role, Side
from evalcli.inputs.shapes import squeezed
from evalcli.ragged import Strings

_ARRAYS = (".npy", ".npz")


@dataclass(frozen=True)
class Listing:
    """Files that could be an image each."""

    source: str
    files: Sequence[str]
    member: str | None  # the array to take from each .npz
    axes: int | None  # of the first file's array, without channels and those of size 1; None for pictures
    nbytes: int  # of the first file, once decoded

    @property
    def several(self) -> bool:
        return not os.path.isfile(self.source)


def list_masks(
    source: Any, role: Role, overrides: Mapping[str, str], separate: bool, channels: Channels
) -> Listing | None:
    if not isinstance(source, str):
        return None
    path, member = paths.split_member(source)
    files = paths.expand(path)
    if paths.ending(files[0]) in paths.IMAGES:
        from evalcli.formats.images import image_size

        return Listing(path, files, None, None, 2 * math.prod(image_size(files[0])))
    if paths.ending(files[0]) not in _ARRAYS:
        return None
    table = open_table(files[0])
    members = getattr(table, "members", {})
    if member is None and sum(bool(array.shape) for array in members.values()) > 1:
        member = find_masks(Side(table, overrides), role, separate)
    arrays = [members[member]] if member in members else members.values()
    axes = max(len(squeezed((array.rows, *array.shape))) for array in arrays)
    field = table.fields.get(member or next(iter(table.fields)))
    if role is LABEL and field and channels.in_labels(table, field):
        axes -= 1
    return Listing(path, files, member, axes, max(array.nbytes for array in arrays))


def per_image(sources: Sequence[Any], predictions: Listing | None, labels: Listing | None) -> list[bool]:
    """Whether each side's files are an image each, and not stacks of images."""
    arrays = predictions and predictions.axes is not None
    if (
        predictions
        and arrays
        and labels
        and labels.axes is not None
        and predictions.several == labels.several
    ):
        return [labels.several and labels.axes <= 2] * 2
    return [
        _is_per_image(sources[0], predictions, sources[1], labels),
        _is_per_image(sources[1], labels, sources[0], predictions),
    ]


def _is_per_image(source: Any, own: Listing | None, other_source: Any, other: Listing | None) -> bool:
    if own is None or own.axes is None:
        return own is not None
    if other is None or other.axes is not None:
        return own.several and len(own.files) == open_table(other_source).count_rows()
    if len(own.files) != len(other.files):
        with suppress(InputError):  # arrays that do not stack
            return own.several and open_table(source).rows != len(other.files)
    return True


class MaskFiles(Table):
    """A file for each image. Its `mask` column holds their paths: workers decode them."""

    def __init__(self, name: str, files: Sequence[str], keys: Sequence[str] | None) -> None:
        self.name, self.files, self.rows = name, files, len(files)
        self.columns = {"mask": Strings.of(files)} | ({"id": Strings.of(keys)} if keys else {})
        self.fields = {column: Field(column, "text") for column in self.columns}

    def pieces(
        self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int | None = None
    ) -> Iterator[Piece]:
        stop, step = len(self.files) if stop is None else min(stop, len(self.files)), plan.rows_of(1 << 8)
        for first in range(start, stop, step):
            rows = slice(first, min(first + step, stop))
            yield Piece.of(take({name: self.columns[name] for name in columns}, rows))

    def locate(self, row: int) -> str:
        return self.files[row]
