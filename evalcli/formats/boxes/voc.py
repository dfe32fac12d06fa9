"""PASCAL VOC annotations: an XML file for each image."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from evalcli.errors import InputError
from evalcli.formats.boxes.table import FilePerImage, place_in
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import Request

CORNERS = ("xmin", "ymin", "xmax", "ymax")
FLAGS = {"": 0, "0": 0, "false": 0, "no": 0, "unspecified": 0, "1": 1, "true": 1, "yes": 1}


class VocTable(FilePerImage):
    format = "VOC XML"

    def __init__(self, listing: Listing, request: Request) -> None:
        """Detections have a <score> or a <confidence>."""
        super().__init__(listing, (*CORNERS, "score" if request.scored else "difficult"))
        self.images = [{"id": stem} for stem in self.stems]
        for columns in self.parse_all():
            self.add(columns)

    def parse_file(self, index: int) -> tuple[list[str], list[Sequence[float]]]:
        path = self.files[index]
        root = _read_xml(path)
        if root.tag != "annotation":
            raise InputError(f"{path}: the outer element is <{root.tag}>; expected VOC's <annotation>.")
        self.images[index]["file_name"] = root.findtext("filename", "").strip()
        self.images[index] |= {key: root.findtext(f"size/{key}") for key in ("width", "height")}
        names: list[str] = []
        numbers: list[Sequence[float]] = []
        for place, element in enumerate(root.findall("object")):
            where = f"{path}, object {place}"
            box = element.find("bndbox")  # its own, not that of a <part>
            corners = [_number(None if box is None else box.findtext(key), key, where) for key in CORNERS]
            if "score" in self.fields:
                last = _number(element.findtext("score") or element.findtext("confidence"), "score", where)
            elif (flag := element.findtext("difficult", "").strip().lower()) in FLAGS:
                last = FLAGS[flag]
            else:
                raise InputError(f"{where}: <difficult> is {flag!r}; expected 0 or 1.")
            names.append(element.findtext("name", "").strip())
            numbers.append([*corners, last])
        return names, numbers

    def locate(self, row: int) -> str:
        index, place = place_in(self.file_rows, row)
        return f"{self.files[index]}, object {place}"


def _read_xml(path: Location) -> Element:
    def refuse(name: str, *_: object) -> None:
        line = parser.CurrentLineNumber
        raise InputError(f"{path}, line {line}: the entity {name!r} is never expanded. Remove it.")

    tree, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler = tree.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    with path.open() as file:
        try:
            parser.ParseFile(file)
        except InputError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:  # the last two for its declared encoding
            raise InputError(f"{path}: not valid XML: {error}.") from error
    return tree.close()


def _number(text: str | None, key: str, where: str) -> float:
    try:
        return float(text) if text and text.strip() else math.nan
    except ValueError:
        raise InputError(f"{where}: <{key}> is {text!r}; expected a number.") from None
