"""PASCAL VOC annotations: an XML file for each image."""

from collections.abc import Sequence

from evalcli.errors import InputError
from evalcli.formats.boxes.table import CORNERS, FilePerImage, Objects, place_in
from evalcli.formats.boxes.xml import FLAGS, number, read_xml
from evalcli.formats.listing import Listing
from evalcli.formats.table import Request


class VocTable(FilePerImage):
    format = "VOC XML"

    def __init__(self, listing: Listing, request: Request) -> None:
        """Detections have a <score> or a <confidence>."""
        numbers = (*CORNERS, "score" if request.scored else "difficult")
        super().__init__(listing.source.name, listing.files, listing.stems(), numbers)
        self.images = [{"id": stem} for stem in self.stems]
        for columns in self.parse_all():
            self.add(columns)

    def parse_file(self, index: int) -> Objects:
        path = self.files[index]
        root = read_xml(path)
        if root.tag != "annotation":
            raise InputError(f"{path}: the outer element is <{root.tag}>; expected VOC's <annotation>.")
        self.images[index]["file_name"] = root.findtext("filename", "").strip()
        self.images[index] |= {key: root.findtext(f"size/{key}") for key in ("width", "height")}
        names: list[str] = []
        numbers: list[Sequence[float]] = []
        for place, element in enumerate(root.findall("object")):
            where = f"{path}, object {place}"
            box = element.find("bndbox")  # its own, not that of a <part>
            corners = [
                number(None if box is None else box.findtext(key), f"<{key}>", where) for key in CORNERS
            ]
            if "score" in self.fields:
                last = number(element.findtext("score") or element.findtext("confidence"), "<score>", where)
            elif (flag := element.findtext("difficult", "").strip().lower()) in FLAGS:
                last = FLAGS[flag]
            else:
                raise InputError(f"{where}: <difficult> is {flag!r}; expected 0 or 1.")
            names.append(element.findtext("name", "").strip())
            numbers.append([*corners, last])
        return Objects(names, numbers)

    def locate(self, row: int) -> str:
        index, place = place_in(self.file_rows, row)
        return f"{self.files[index]}, object {place}"
