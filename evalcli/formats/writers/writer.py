"""What every writer of rows has in common."""

from abc import ABC, abstractmethod
from typing import BinaryIO

from evalcli.columns import Columns
from evalcli.formats.failures import writing


class Writer(ABC):
    """Rows out to an open file, a batch at a time."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.file, self.path, self.started = file, path, False

    @abstractmethod
    def write(self, columns: Columns) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """After the last rows."""

    def close(self) -> None:  # noqa: B027
        """After `finish`, or a failure."""

    def put(self, data: bytes) -> None:
        with writing(self.path):
            self.file.write(data)
