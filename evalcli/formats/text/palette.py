"""A file that gives each class of a colour mask its colour."""

import re
from typing import Any

from evalcli import limits
from evalcli.errors import InputError, shorten
from evalcli.formats.location import ending
from evalcli.formats.text.decoding import read_json, read_text

_HEX = re.compile(r"#([0-9a-fA-F]{6})\b")
_NUMBER = re.compile(r"(?<![\w.\-])\d{1,9}(?![\w.\-])")
_NAME = re.compile(r"[^\W\d][\w ]*(?=[:,;\t\"])")  # up to a delimiter, with any number in it
_ID_LAST = re.compile(r"\b(b|blue)\W+(id|index|class_id|label)\b", re.IGNORECASE)


def read_palette(path: str) -> dict[int, tuple[int, ...]]:
    """Red, green and blue by class id: from JSON, or a line for each class, in id order or with its id."""
    if ending(path) == ".json":
        return checked_palette(read_json(path), path)
    rows: dict[int, list[int]] = {}  # the numbers on each line
    id_last = False
    for number, line in enumerate(read_text(path, limits.YAML_BYTES).split("\n"), 1):
        text = _HEX.sub(lambda found: ",{},{},{}".format(*bytes.fromhex(found[1])), line).partition("#")[0]
        numbers = _NUMBER.findall(text)
        numbers = numbers if len(numbers) == 3 else _NUMBER.findall(_NAME.sub("", text)) or numbers
        if len(numbers) in (3, 4):
            rows[number] = list(map(int, numbers))
        elif len(numbers) > 1 or (rows and text.strip(' \t,;"')):
            found = shorten(repr(line))
            raise InputError(f"{path}, line {number}: {found} holds no colour, such as 128 0 0 or #800000.")
        else:  # a title or a header
            id_last |= bool(_ID_LAST.search(line))
    opaque = len(rows) > 1 and all(row[3:] == [255] for row in rows.values())
    palette: dict[int, list[int]] = {}
    for number, row in rows.items():
        index = len(palette) if opaque or len(row) == 3 else row.pop(-id_last)
        if index in palette:
            raise InputError(f"{path}, line {number}: class {index} already has a colour.")
        palette[index] = row[:3]
    return checked_palette(palette, path)


def checked_palette(colours: Any, where: str) -> dict[int, tuple[int, ...]]:
    """From a list of colours, or a mapping from class ids to them."""
    colours = colours.tolist() if hasattr(colours, "tolist") else colours
    if not isinstance(colours, list | tuple | dict) or not colours:
        raise InputError(f"{where} holds no colours; expected one for each class, such as 128 0 0.")
    if not isinstance(colours, dict) and all(isinstance(value, int) for value in colours):  # Pillow's
        colours = [colours[start : start + 3] for start in range(0, len(colours), 3)]
    palette = {}
    for key, colour in colours.items() if isinstance(colours, dict) else enumerate(colours):
        if isinstance(colour, str) and re.fullmatch(r"#?[0-9a-fA-F]{6}", colour):
            colour = list(bytes.fromhex(colour.lstrip("#")))
        is_rgb = isinstance(colour, list | tuple) and len(colour) == 3
        if not (is_rgb and all(c in range(256) for c in colour) and re.fullmatch(r"[0-9]{1,6}", str(key))):
            fault = f"class {key!r} has the colour {shorten(repr(colour))}"
            raise InputError(f"{where}: {fault}; expected a class id, and red, green and blue from 0 to 255.")
        palette[int(key)] = tuple(map(int, colour))
    return palette
