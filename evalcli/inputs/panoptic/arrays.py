"""Inputs that are arrays of (class, instance): which of their axes, or which file, is a sample."""

from collections.abc import Sequence

from evalcli.errors import InputError
from evalcli.formats.table import ARRAY
from evalcli.formats.token_rows import OneSequence
from evalcli.inputs.masks.files import ImageFiles, list_masks
from evalcli.inputs.masks.roles import find_columns, find_masks
from evalcli.inputs.masks.sides import ROLES, file_sides, pair_stacks
from evalcli.inputs.pairing import open_sides
from evalcli.inputs.panoptic.pairing import doubt_file_ids
from evalcli.inputs.panoptic.pixels import Arrays, shape_error
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import NUMERIC, Side
from evalcli.inputs.shapes import squeezed
from evalcli.result import Evidence


def image_files(resolver: Resolver, name: str, index: int, axes: int | None) -> ImageFiles | None:
    """The files of the setting `name`, if each is one sample and not a batch of them."""
    found = list_masks(resolver, name, ROLES[index])
    if not (found and found.listing.several and (found.axes or 0) <= (axes or 2) + 1):
        return None
    return found if resolver.settings.labels is not None or found.listing.member else None


def open_arrays(
    resolver: Resolver,
    names: Sequence[str],
    files: Sequence[ImageFiles | None],
    documents: Sequence[Side | None],
) -> Sequence[Side]:
    """Both sides, of which one at most is among the `documents`."""
    ready = documents[0] or documents[1]
    if named := files[0] or files[1]:
        sides = file_sides(resolver, names, files, ready)
        if ready:
            doubt_file_ids(resolver, ready, named.listing.stems())
        return sides
    if not ready:
        sides = open_sides(resolver, names[0])
        find_columns(*sides)
        pair_stacks(resolver, *sides)
        return sides
    index = documents.index(None)
    own = resolver.side(names[index], resolver.open(names[index]))
    find_masks(own, ROLES[index], separate=True)
    return (ready, own) if index else (own, ready)


def array_reader(
    resolver: Resolver, side: Side, role: str, files: ImageFiles | None, asked: int | None
) -> Arrays:
    """`asked` is the user's number of spatial axes."""
    by: Evidence = "flag" if asked else "values"
    if files:
        resolver.decide(side.name, "a sample is", "each file", by, "--spatial-axes N")
        return Arrays(role, asked or 2, True, files.listing.member)
    table, field = side.table, side.column(role)
    if field.kind not in NUMERIC:
        raise InputError(f"{table.name}: {field.name!r} holds {field.kind}; expected classes and instances.")
    if not field.shape or field.shape[-1] not in (2, None):
        raise shape_error(table.name, field.shape, asked or 2)
    axes, unit = asked or min(max(len(squeezed(field.shape[:-1])), 2), 3), "each row"
    is_array = table.format not in ("Parquet", "Arrow", "JSON") and None not in field.shape
    if len(field.shape) <= axes and is_array and table.rows != 1 and len(table.files) <= 1:
        if list(table.fields) != [ARRAY]:
            raise InputError(
                f"{table.name}: {field.name!r} has shape {(table.rows, *field.shape)}. If it is one image, "
                "give it a first axis of size 1; if its rows are sets of points, pass --spatial-axes 1."
            )
        side.table, unit = OneSequence(table), "the whole array"
        if not asked and len(field.shape) == 2:
            message = "An array of three axes was read as one image. If each row is a sample of points,"
            resolver.doubt("image-axes", message, "--spatial-axes 1")
    elif axes == 3 and not asked:
        message = "Each row was read as one volume. If it is a batch of images, join the batches; if not,"
        resolver.doubt("image-axes", message, "--spatial-axes 3")
    resolver.decide(side.name, "a sample is", unit, by, "--spatial-axes N")
    return Arrays(role, axes)
