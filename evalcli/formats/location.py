"""The only code that lists, measures or opens an input's path."""

import glob
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from stat import S_ISREG
from typing import Any, NamedTuple, TypeAlias

from evalcli import urls
from evalcli.errors import InputError
from evalcli.formats import stores
from evalcli.formats.failures import reading, unreadable

Stamp: TypeAlias = tuple[int, int, int]  # the size, and two numbers that any change moves


def ending(name: str) -> str:
    """The ending in lower case, apart from any `.gz`."""
    name = name.lower().removesuffix(".gz")
    return name[_dot(name) :]


def without_ending(name: str) -> str:
    name = name[:-3] if name[-3:].lower() == ".gz" else name
    return name[: _dot(name)]


def _dot(name: str) -> int:
    """Where `os.path.splitext` cuts. That takes too long for a folder of many small files."""
    usual = name[-4:-3] == "." and name[-3:].isalnum() and name[-5:-4].isalnum()
    return len(name) - 4 if usual else len(os.path.splitext(name)[0])


class Location(NamedTuple):
    """A file, a folder or a glob, here or in a store. It means the same on a cluster's workers."""

    name: str  # as the user typed it; empty for the base itself
    base: str  # the folder that it is relative to

    @classmethod
    def of(cls, path: "AnyPath") -> "Location":
        if isinstance(path, Location):
            return path
        if (name := os.fspath(path)) == urls.STANDARD_STREAM:
            from evalcli.formats.piped import standard_input

            return standard_input()
        return cls(name, os.getcwd() if name and not (os.path.isabs(name) or urls.is_url(name)) else "")

    def __str__(self) -> str:
        return self.name or (self.base and os.curdir)

    @property
    def url(self) -> str | None:
        return urls.tidy(self.name) if ":/" in self.name and urls.is_url(self.name) else None

    @property
    def path(self) -> str:
        name = os.path.expanduser(self.name) if self.name.startswith("~") else self.name
        return self.url or (os.path.join(self.base, name) if self.base else name)

    @property
    def absolute(self) -> str:
        return self.url or os.path.abspath(self.path)

    @property
    def ending(self) -> str:
        return ending(self.name)

    @property
    def parent(self) -> "Location":
        """A bucket is its own."""
        return (
            self if self.url and self.name.count("/") < 3 else Location(os.path.dirname(self.name), self.base)
        )

    def child(self, name: str) -> "Location":
        return Location(name if urls.is_url(name) else os.path.join(self.name, name), self.base)

    def exists(self) -> bool:
        return _kind(url) is not None if (url := self.url) else os.path.exists(self.path)

    def is_file(self) -> bool:
        return _kind(url) == "file" if (url := self.url) else os.path.isfile(self.path)

    def is_folder(self) -> bool:
        return _kind(url) == "folder" if (url := self.url) else os.path.isdir(self.path)

    def stamp(self) -> Stamp:
        """The change time also moves when a copy brings its old modification time along."""
        if url := self.url:
            return stores.stamp(url)
        try:
            return _stamp(os.stat(self.path))
        except OSError as error:
            raise unreadable(self, error) from error

    def size(self) -> int:
        return self.stamp()[0]

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Whatever fails within the block becomes an error that names the file."""
        with reading(self):
            raw: Any = (url := self.url) and stores.Ranges(url)
            with io.BufferedReader(raw) if raw else open(self.path, "rb") as file:
                yield file

    def head(self, size: int) -> bytes:
        """Its first bytes, with less ado than `open`."""
        if self.url:
            with self.open() as file:
                return file.read(size)
        try:
            data, descriptor = b"", os.open(self.path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
            try:
                while more := os.read(descriptor, size - len(data)):
                    data += more
            finally:
                os.close(descriptor)
            return data
        except OSError as error:
            raise unreadable(self, error) from error

    def open_for_arrow(self) -> Any:
        import pyarrow as pa

        return pa.PythonFile(stores.Ranges(url), "r") if (url := self.url) else pa.OSFile(self.path)

    def entries(self) -> list[tuple[str, bool]]:
        """The names in a folder, and whether each is a folder itself."""
        if url := self.url:
            return stores.entries(url)
        with reading(self), os.scandir(self.path) as entries:
            return [(entry.name, entry.is_dir()) for entry in entries]

    def root(self) -> "tuple[Location, tuple[str, ...]]":
        """The folder that its files are named relative to, and the parts of a pattern below that.

        A folder that exists is no pattern, whatever its name holds.
        """
        if self.is_folder():
            return self, ()
        name, *pattern = os.path.split(self.name)
        while glob.has_magic(name) and not Location(name, self.base).is_folder():
            name, *pattern = *os.path.split(name), *pattern
        return Location(name, self.base), tuple(pattern)

    def files(self, wanted: Callable[["Location"], bool] = bool) -> "list[Location]":
        """Itself, or the files of a folder or a glob in name order. Only `wanted` entries are visited."""
        if self.exists() and not self.is_folder():
            return [self]
        if (url := self.url) and not glob.has_magic(url) and not stores.kind(url):  # which may say why not
            raise InputError(f"{self}: no such object or prefix.")
        root, pattern = self.root()
        if url := root.url:
            stores.kind(url)
        if pattern and not glob.has_magic(self.name):
            raise InputError(f"{self}: no such file or folder.")
        found = set(root._walk(pattern, wanted, ())) if root.is_folder() else set()
        if pattern and not found:
            raise InputError(f"{self}: no such file, and none matches it as a pattern.")
        return sorted(found, key=lambda file: file.name.replace(os.sep, "\0"))

    def _walk(
        self, pattern: tuple[str, ...], wanted: Callable[["Location"], bool], above: tuple[str, ...]
    ) -> "Iterator[Location]":
        """Not `glob.glob`, which passes over an unreadable folder in silence."""
        if (real := urls.real_path(self.path)) in above:  # a link back up
            return
        head, rest = (pattern[0], pattern[1:]) if pattern else ("*", ())
        if head in ("", os.curdir, os.pardir):  # no listing holds these
            yield from self.child(head)._walk(rest, wanted, ()) if head or self.name else ()
            return
        if head == "**":
            yield from self._walk(rest, wanted, above)
        start = os.path.join(self.name, "")
        for name, is_folder in self.entries():
            fits = (
                is_folder
                if head == "**"
                else (head == "*" or fnmatch(name, head)) and (is_folder or not rest)
            )
            if fits and wanted(entry := Location(start + name, self.base)):
                below = pattern if head == "**" else rest
                yield from entry._walk(below, wanted, (*above, real)) if is_folder else [entry]


def _kind(url: str) -> stores.Kind:
    """What may not be looked at is not there, as on a disk."""
    with suppress(InputError):
        return stores.kind(url)
    return None


def stamps_of(
    files: Iterable[Location], to_read: bool = True, regular: bool = False
) -> dict[Location, Stamp]:
    """A store is asked about many at once, and for their first bytes too if they are `to_read`.

    With `regular`, whatever is not a file, such as a pipe, is left out.
    """
    files = [file for file in files if not (regular and file.url) or file.is_file()]
    if len(remote := [url for file in files if (url := file.url)]) > 1:
        stores.prefetch(remote, to_read)
    if not regular:
        return {file: file.stamp() for file in files}
    stamps = {}
    for file in files:
        try:
            if file.url or S_ISREG((status := os.stat(file.path)).st_mode):
                stamps[file] = file.stamp() if file.url else _stamp(status)
        except OSError:  # its reader will say what is wrong
            continue
    return stamps


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


AnyPath: TypeAlias = str | os.PathLike[str] | Location
