"""Cutting a table's stream of pieces at the rows where another input is cut."""

from collections.abc import Iterator

from evalcli.columns import Columns, concat
from evalcli.formats.table import Piece, between


class Cursor:
    def __init__(self, pieces: Iterator[Piece]) -> None:
        self._pieces = pieces
        self._piece: Piece | None = None
        self._used = 0

    def available(self) -> int:
        """The rows left in the current piece; 0 at the end of the table."""
        if self._piece is None or self._used == self._piece.rows:
            self._piece, self._used = next(self._pieces, None), 0
        return self._piece.rows - self._used if self._piece else 0

    def take(self, rows: int) -> Piece:
        """The next `rows` rows, still unread; fewer at the end of the table."""
        parts = []
        while rows and (count := min(rows, self.available())):
            assert self._piece
            parts.append(self._piece.cut(self._used, self._used + count))
            self._used += count
            rows -= count
        if len(parts) == 1:
            return parts[0]

        def read(start: int, stop: int) -> Columns:
            return concat([part.load() for part in between(parts, start, stop)])

        return Piece(sum(part.rows for part in parts), sum(part.nbytes for part in parts), read)
