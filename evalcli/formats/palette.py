"""A file that gives each class of a colour mask its colour."""

import re
from typing import Any

from evalcli import limits
from evalcli.errors import InputError, shorten
from evalcli.formats.paths import ending
from evalcli.formats.text import read_json, read_text

_SEPARATED = r"(?<![\w.])(?:(\d+)[\s,;:=(\[\"]+)?(\d+)[\s,;]+(\d+)[\s,;]+(\d+)(?![\w.])"
_HEX = r"(?:^(\d+)[\s,;:=].*?)?#([0-9a-fA-F]{6})\b"


def read_palette(path: str) -> dict[int, tuple[int, ...]]:
    """Red, green and blue by class id: from JSON, or from a line for each class, in id order or with its id."""
    if ending(path) == ".json":
        return checked_palette(read_json(path), path)
    palette: dict[int, Any] = {}
    for number, line in enumerate(read_text(path, limits.YAML_BYTES).splitlines(), 1):
        colour: Any
        if match := re.search(_HEX, line):
            colour = match[2]
        elif not line.strip(" \t,;") or line.lstrip().startswith("#"):
            continue
        elif match := re.search(_SEPARATED, line):
            colour = [int(channel) for channel in match.groups()[1:]]
        elif palette or re.search(r"(?<![\w.])\d+[\s,;]+\d", line):
            raise InputError(
                f"{path}, line {number}: {shorten(repr(line))} holds no colour, such as 128 0 0 or #800000."
            )
        else:
            continue  # a title or a header
        index = int(match[1]) if match[1] else len(palette)
        if index in palette:
            raise InputError(f"{path}, line {number}: class {index} already has a colour.")
        palette[index] = colour
    return checked_palette(palette, path)


def checked_palette(colours: Any, where: str) -> dict[int, tuple[int, ...]]:
    """From a list of colours, or a mapping from class ids to them."""
    colours = colours.tolist() if hasattr(colours, "tolist") else colours
    if not isinstance(colours, list | tuple | dict) or not colours:
        raise InputError(f"{where} holds no colours; expected one for each class, such as 128 0 0.")
    palette = {}
    for key, colour in colours.items() if isinstance(colours, dict) else enumerate(colours):
        if isinstance(colour, str) and re.fullmatch(r"#?[0-9a-fA-F]{6}", colour):
            colour = list(bytes.fromhex(colour.lstrip("#")))
        is_colour = (
            isinstance(colour, list | tuple) and len(colour) == 3 and all(c in range(256) for c in colour)
        )
        if not (is_colour and re.fullmatch(r"[0-9]{1,6}", str(key))):
            raise InputError(
                f"{where}: class {key!r} has the colour {shorten(repr(colour))}; expected a class id, and red, "
                "green and blue from 0 to 255."
            )
        palette[int(key)] = tuple(map(int, colour))
    return palette
