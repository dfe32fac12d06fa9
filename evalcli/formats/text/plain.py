"""Lines that are written plainly, as programs write them, read in one native pass.

It declines everything else, and the format's general reader takes over. So it settles no question: whatever
it accepts, that reader would read alike.
"""

from typing import NamedTuple

import numpy as np

from evalcli.columns import Column
from evalcli.optional import load_native
from evalcli.ragged import Array, Strings

INTEGER, FLOAT, TEXT, UNREAD = "ift-"
DELIMITERS = tuple(",;|\t ")

native = load_native("evalcli.formats.text._plain")


class Plain(NamedTuple):
    rows: int
    columns: list[Column]  # None for those that are UNREAD


def read_plain(
    data: bytes, kinds: str, delimiter: str, quoted: bool = False, starts: Array | None = None
) -> Plain | None:
    """All the lines, or those at `starts`, if each has a cell of each of `kinds` and ends in LF or CRLF.

    Numbers are as JSON writes them, with up to 18 digits before any point. Text is not empty, and has no
    control character and no space at either end. If `quoted`, it may stand in quotes, but holds none.
    """
    if not (
        native and delimiter in DELIMITERS and (found := native.cells(data, starts, kinds, delimiter, quoted))
    ):
        return None
    rows, columns = found
    return Plain(rows, [Strings(*own) if isinstance(own, tuple) else own for own in columns])


def filled_lines(data: bytes, first: int) -> tuple[Array, Array, Array, Array]:
    """The starts, ends and numbers of the whole lines that are not empty, and the numbers of the others."""
    if native:
        found: tuple[Array, Array, Array, Array] = native.filled_lines(data, first)
        return found
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    starts = np.concatenate([[0], ends + 1])[:-1]
    rows = np.flatnonzero(starts < ends)
    return starts[rows], ends[rows], rows + first, np.flatnonzero(starts == ends) + first
