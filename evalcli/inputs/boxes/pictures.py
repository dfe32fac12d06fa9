"""Finding the images' own files, for a report to draw on."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from evalcli.columns import Columns, to_rows
from evalcli.errors import InputError
from evalcli.formats.listing import Listing, pictures_under
from evalcli.formats.location import Location
from evalcli.inputs.boxes.images import Image, find_listed
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.settings.detection import DetectionSettings


class Pictures(Struct, frozen=True):
    """The folder is listed only when a report asks."""

    images: Columns  # the id of each, and any file_name
    folder: Location | None
    declared: dict[str, Location]  # by id, if there is no folder

    def find(self, ids: Sequence[Any]) -> list[tuple[int, Location | str]]:
        images, lack = to_rows(self.images), f"It was not found in {self.folder}."
        files = [self.declared.get(str(image["id"])) for image in images]
        try:
            files = pictures_in(self.folder, images) if self.folder else files
        except InputError as error:
            lack = str(error)
        positions = {image["id"]: position for position, image in enumerate(images)}
        return [(positions[key], files[positions[key]] or lack) for key in ids]


def gallery_of(settings: DetectionSettings, images: Columns, truth: BoxSide | None) -> Pictures | None:
    named: Columns = {key: images[key] for key in ("id", "file_name") if key in images}
    if settings.images is not None:
        return Pictures(named, Location.of(settings.images), {})
    if truth and truth.pictures:
        ids = (str(image["id"]) for image in truth.images)
        return Pictures(named, None, dict(zip(ids, truth.pictures, strict=True)))
    return None


def pictures_in(folder: Location, images: Sequence[Image]) -> list[Location | None]:
    """Each image's file. Only what the folder holds is ever named, whatever path the labels give."""
    files = pictures_under(folder)
    listed = [{"id": name} for name in Listing(folder, files).names()]
    places = find_listed(images, listed, ("file_name", "id")).tolist()
    return [files[place] if place >= 0 else None for place in places]
