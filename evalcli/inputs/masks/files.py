"""Masks that are a file each: telling them from stacks of masks, and pairing them by name."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalcli.errors import InputError, examples
from evalcli.formats.images.raster import Header
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location, without_ending
from evalcli.formats.opening import open_file
from evalcli.formats.registry import NIFTI, TIFF_SIGNATURES, choose
from evalcli.inputs.masks.channels import Channels
from evalcli.inputs.masks.roles import LABEL, find_masks
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Role
from evalcli.inputs.shapes import squeezed
from evalcli.inputs.spellings import Match, match_names, note_match, refuse_unpaired

_KINDS = ("labelTrainIds", "labelIds")
_CITYSCAPES_LABELS = re.compile(r"_gt(?:Fine|Coarse)_(\w+)$")


class ImageFiles(NamedTuple):
    """Files that could be an image each."""

    name: str  # of the setting
    listing: Listing  # its member is the array to take from each .npz
    axes: int | None  # of the first file's array, without channels and those of size 1; None for pictures
    nbytes: int  # of the first file, once decoded
    header: Header | None = None  # likewise, if it is TIFF or NIfTI


class Named(NamedTuple):
    """The masks on one side."""

    source: str
    shown: Sequence[str]  # each one's file, or its id in a table
    names: Sequence[str]

    @classmethod
    def of(cls, listing: Listing) -> "Named":
        return cls(listing.source.name, [file.name for file in listing.files], listing.stems())


def list_masks(
    resolver: Resolver, name: str, role: Role, channels: Channels | None = None, train_ids: bool = False
) -> ImageFiles | None:
    """`train_ids` chooses between the files that Cityscapes keeps side by side for each image."""
    if not (listing := resolver.listing(name)):
        return None
    kinds = {cityscapes_kind(file) for file in listing.files}
    if kind := next((kind for kind in _KINDS[:: 1 if train_ids else -1] if kind in kinds), None):
        listing = replace(listing, files=[file for file in listing.files if cityscapes_kind(file) == kind])
        resolver.decide(name, "Cityscapes files", kind, "name", f"--read {name}.files=PATTERN")
    first, member = listing.files[0], listing.member
    format = choose(listing, request := resolver.request(name, "images", "pages", "segments"))[0]
    header = None
    if format.content in ("images", "pages"):
        nbytes, header = _outline(first)
        if not (header and header.is_stack) or (channels and channels.spatial > 2):
            return ImageFiles(name, listing, None, nbytes, header)
    elif format.content == "segments":
        raise InputError(f"{first} lists panoptic segments, not masks. Score it with evalcli panoptic.")
    elif format.name not in ("npy", "npz"):
        return None
    table = open_file(first, request)
    if member is None and sum(bool(array.shape) for array in table.members.values()) > 1:
        member = find_masks(resolver.side(name, table), role, resolver.settings.labels is not None)
    arrays = [table.members[member]] if member and member in table.members else table.members.values()
    axes = max(len(squeezed((array.rows, *array.shape))) for array in arrays)
    field = table.fields.get(member or next(iter(table.fields)))
    axes -= bool(role is LABEL and field and channels and channels.in_labels(table, field))
    nbytes = max(array.nbytes for array in arrays)
    return ImageFiles(name, replace(listing, member=member), axes, nbytes, header)


def _outline(file: Location) -> tuple[int, Header | None]:
    """About what a picture takes once decoded, and what it declares."""
    with file.open() as stream:
        is_tiff = stream.read(4) in TIFF_SIGNATURES
    if is_tiff:
        from evalcli.formats.images import tiff

        return tiff.read_header(file)
    if file.ending == NIFTI:
        from evalcli.formats.images import nifti

        return nifti.read_header(file)
    from evalcli.formats.images.photos import image_size

    return 2 * math.prod(image_size(file)), None


def cityscapes_kind(file: Location) -> str | None:
    """Such as labelIds, labelTrainIds or color, for a file of Cityscapes' truth."""
    match = _CITYSCAPES_LABELS.search(without_ending(file.name))
    return match[1] if match else None


def is_per_image(
    resolver: Resolver, found: Sequence[ImageFiles | None], index: int, other_name: str, spatial: int
) -> bool:
    """Whether a side's files are a sample each, of at most `spatial` axes, and not stacks of samples."""
    own, other = found[index], found[1 - index]
    if own is None or own.axes is None:
        return bool(own)
    files, several = len(own.listing.files), own.listing.several
    label_axes = own.axes if index or not other else other.axes
    if spatial > 2 and (label_axes or 0) <= spatial:  # each file is a case, unless one holds a folder's
        return several or not (other and other.listing.several)
    if other and other.axes is not None and several == other.listing.several:
        return several and (own.axes if index else other.axes) <= spatial
    if resolver.listed and several and own.axes <= spatial:  # then the sides need not be as long
        return True
    if other is None or other.axes is not None:
        return several and files == resolver.open(other_name, "pages").count_rows()
    if files != len(other.listing.files):
        with suppress(InputError):  # arrays that do not stack
            return several and resolver.open(own.name, "pages").rows != len(other.listing.files)
    return True


def partners(resolver: Resolver, first: Named, second: Named) -> Match:
    """For each mask of `first`, its name and the place of its partner in `second`."""
    for side in (first, second):
        last = {name: index for index, name in enumerate(side.names)}
        for index in (index for index, name in enumerate(side.names) if last[name] != index):
            alike = side.shown[index], side.shown[last[side.names[index]]]
            raise InputError(
                f"{side.source}: {examples(alike)} have one name. Choose some files with a quoted glob."
            )
    match = match_names(first.names, second.names)
    lacking = np.flatnonzero(match.places < 0), np.setdiff1d(np.arange(len(second.names)), match.places)
    shown = [np.array(side.shown, object) for side in (first, second)]
    advice = "Masks are paired by name; to score some, give quoted globs."
    refuse_unpaired("masks", (first.source, second.source), shown, lacking, advice)
    note_match(resolver, match, first.names, second.names, "--column id=none")
    return match
