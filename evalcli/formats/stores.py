"""Objects in S3 and Google Cloud Storage, through PyArrow's file systems. URLs here are tidy.

A request takes as long as reading a megabyte does, so what a store has said is kept until `forget`.
"""

import io
import os
from collections.abc import Sequence
from typing import IO, Any, Literal
from zlib import crc32

from evalcli.errors import InputError
from evalcli.formats.store_clients import asking, locate

Kind = Literal["file", "folder"] | None

HEAD_BYTES = 1 << 16  # kept of an object, since several readers look at its start
ALL_HEAD_BYTES = 32 << 20
READ_AHEAD = 1 << 21  # at most
REQUEST_BYTES = 1 << 23
PART_BYTES = 10 << 20  # as PyArrow uploads them
CONNECTIONS = 16


class _Object:
    def __init__(self, url: str) -> None:
        system, path = locate(url)
        with asking(url):
            self.file = system.open_input_file(path)  # holds no connection
            self.size, tags = int(self.file.size()), self.file.metadata()
        # A time is to the second, within which an object can be replaced.
        version = tags.get("ETag") or tags.get("generation") or b""
        self.url, self.stamp, self._head = url, (self.size, crc32(version), crc32(version[::-1])), b""

    def head(self) -> bytes:
        """Empty once there is no more room for such."""
        if not self._head and _known.head_bytes < ALL_HEAD_BYTES:
            self._head = self.read(0, HEAD_BYTES)
            _known.head_bytes += len(self._head)
        return self._head

    def read(self, start: int, count: int) -> bytes:
        if (count := min(count, self.size - start)) <= 0:
            return b""
        with asking(self.url):
            data: bytes = self.file.read_at(count, start)
        if len(data) < count:
            raise InputError(f"{self.url} changed while it was being read. Run again once it is complete.")
        return data


class _Known:
    def __init__(self) -> None:
        self.kinds: dict[str, Kind] = {}
        self.listings: dict[str, dict[str, bool]] = {}
        self.objects: dict[str, _Object] = {}
        self.head_bytes = 0


_known = _Known()


def forget() -> None:
    global _known
    _known = _Known()


def kind(url: str) -> Kind:
    known, (folder, _, name) = _known, url.rpartition("/")
    if (listing := known.listings.get(folder)) is not None:
        return None if name not in listing else "folder" if listing[name] else "file"
    if url not in known.kinds:
        system, path = locate(url)
        try:
            with asking(url):
                found = system.get_file_info(path).type.name
        except InputError:  # keys that are limited to a prefix may not ask about its own name
            if not entries(url):
                raise
            found = "Directory"
        known.kinds[url] = "file" if found == "File" else "folder" if found == "Directory" else None
    return known.kinds[url]


def entries(url: str) -> list[tuple[str, bool]]:
    if url not in (listings := _known.listings):
        listings.update(_listed(url))
    return list(listings[url].items())


def _listed(url: str) -> dict[str, dict[str, bool]]:
    """For a prefix, and perhaps those below it: the names in it, and whether each is a prefix itself."""
    from pyarrow.fs import FileSelector

    # Of Google's store, PyArrow lists only the prefixes that have an object of their own name.
    (system, path), deep = locate(url), url.startswith("gs:")
    with asking(url):
        found = system.get_file_info(FileSelector(path, recursive=deep, allow_not_found=True))
    listings: dict[str, dict[str, bool]] = {url: {}}
    for each in found:
        folder, parts = url, each.path[len(path) + 1 :].removesuffix("/").split("/")
        for depth, name in enumerate(parts, 1):
            is_folder = depth < len(parts) or not each.is_file
            if (
                name in ("", ".", "..")
                or listings.setdefault(folder, {}).setdefault(name, is_folder) != is_folder
            ):
                fault = "has an empty part, or is both an object and a prefix"
                raise InputError(f"{url}: the key {each.path!r} {fault}, so it cannot be read as a path.")
            folder += f"/{name}"
    return listings


def stamp(url: str) -> tuple[int, int, int]:
    return _object(url).stamp


def prefetch(urls: Sequence[str], heads: bool) -> None:
    """Ask about many objects at once, and perhaps read their starts."""
    from concurrent.futures import ThreadPoolExecutor

    threads = ThreadPoolExecutor(CONNECTIONS)
    try:
        list(threads.map((lambda url: _object(url).head()) if heads else _object, urls))
    finally:
        threads.shutdown(cancel_futures=True)


def _object(url: str) -> _Object:
    objects = _known.objects
    return objects.get(url) or objects.setdefault(url, _Object(url))


class Ranges(io.RawIOBase):
    """An object as a file. The longer it is read in order, the more each request fetches."""

    def __init__(self, url: str) -> None:
        self._object, self._position = _object(url), 0
        self._start, self._window, self._ahead = 0, b"", 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._object.size)[whence]) < 0:
            raise OSError("it points to before its own start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        while filled < len(view) and self._position < self._object.size:
            if not 0 <= self._position - self._start < len(self._window):
                self._fetch(len(view) - filled)
            part = memoryview(self._window)[self._position - self._start :][: len(view) - filled]
            view[filled : filled + len(part)] = part
            filled, self._position = filled + len(part), self._position + len(part)
        return filled

    def _fetch(self, wanted: int) -> None:
        in_order = self._window and self._position == self._start + len(self._window)
        self._ahead = min(2 * max(self._ahead, HEAD_BYTES), READ_AHEAD) if in_order else 0
        if self._position < HEAD_BYTES and (head := self._object.head()):
            self._start, self._window = 0, head
        else:
            count = min(max(wanted, self._ahead), REQUEST_BYTES)
            self._start, self._window = self._position, self._object.read(self._position, count)


def upload(file: IO[bytes], url: str) -> None:
    """The object is replaced whole, or not at all.

    PyArrow cannot abort an upload: a stream that is dropped stores what it has, unless one of its parts
    failed. So the file is complete beforehand, and is sent from a thread that no signal interrupts.
    """
    from concurrent.futures import ThreadPoolExecutor

    def send() -> None:
        system, path = locate(url)
        with asking(url, "write"), system.open_output_stream(path, compression=None) as stream:
            while part := file.read(PART_BYTES):
                stream.write(part)
                stream.flush()  # or the parts would pile up in memory

    file.seek(0)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(send).result()
    forget()


def remove_folder(url: str) -> None:
    system, path = locate(url)
    with asking(url, "remove"):
        system.delete_dir(path)
