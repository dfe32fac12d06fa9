"""Annotations in XML. Entities are never expanded."""

import math
from collections.abc import Callable
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from evalcli.errors import InputError
from evalcli.formats.location import Location

FLAGS = {"": 0, "0": 0, "false": 0, "no": 0, "unspecified": 0, "1": 1, "true": 1, "yes": 1}
LINE = "<line>"  # an attribute that `read_xml` adds


def read_xml(path: Location, closed: Callable[[Element], None] | None = None) -> Element:
    """`closed` is given each element as it ends, with its LINE, and may clear it to save memory."""

    def refuse(name: str, *_: object) -> None:
        line = parser.CurrentLineNumber
        raise InputError(f"{path}, line {line}: the entity {name!r} is never expanded. Remove it.")

    tree, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    if closed:
        parser.StartElementHandler = lambda tag, own: tree.start(
            tag, own | {LINE: str(parser.CurrentLineNumber)}
        )
        parser.EndElementHandler = lambda tag: closed(tree.end(tag))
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


def number(text: str | None, what: str, where: str) -> float:
    """NaN if there is no text."""
    try:
        return float(text) if text and text.strip() else math.nan
    except ValueError:
        raise InputError(f"{where}: {what} is {text!r}; expected a number.") from None
