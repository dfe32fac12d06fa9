"""Values that wait on disk, because there is no room for them in memory."""

import pickle
import weakref
from collections.abc import Iterator, Mapping
from typing import IO, Any

from evalcli.formats.failures import writing


class Spill:
    """Lists of values by a number, in a nameless temporary file."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: dict[int, list[int]] = {}
        self._end = 0

    @property
    def numbers(self) -> list[int]:
        return list(self._places)

    def add(self, values: Mapping[int, Any]) -> None:
        """All of them or, with an error, none."""
        import tempfile

        with writing("a temporary file"):
            folder = tempfile.gettempdir()
        with writing(f"a temporary file in {folder}"):
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            end, places = self._file.seek(self._end), {}
            for number, value in values.items():
                places[number], data = end, memoryview(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
                end += len(data)
                while data:
                    data = data[self._file.write(data) :]
        self._end = end
        for number, place in places.items():
            self._places.setdefault(number, []).append(place)

    def pop(self, number: int) -> Iterator[Any]:
        for place in self._places.pop(number, ()):
            assert self._file
            self._file.seek(place)
            yield pickle.load(self._file)  # only what `add` wrote
