"""The only code that lists, measures or opens an input's path."""

import glob
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from typing import NamedTuple, TypeAlias

from evalcli.errors import InputError
from evalcli.formats.failures import reading

Stamp: TypeAlias = tuple[int, int, int]  # the size, and the times of modification and of change


def ending(name: str) -> str:
    """The ending in lower case, apart from any `.gz`."""
    return os.path.splitext(name.lower().removesuffix(".gz"))[1]


def without_ending(name: str) -> str:
    return os.path.splitext(name[:-3] if name.lower().endswith(".gz") else name)[0]


class Location(NamedTuple):
    """A file, a folder or a glob. It means the same on a cluster's workers, whatever their own folder."""

    name: str  # as the user typed it; empty for the base itself
    base: str  # the folder that it is relative to

    @classmethod
    def of(cls, path: "AnyPath") -> "Location":
        if isinstance(path, Location):
            return path
        name = os.fspath(path)
        return cls(name, os.getcwd() if name and not os.path.isabs(name) else "")

    def __str__(self) -> str:
        return self.name or (self.base and os.curdir)

    @property
    def path(self) -> str:
        return os.path.join(self.base, self.name)

    @property
    def ending(self) -> str:
        return ending(self.name)

    @property
    def parent(self) -> "Location":
        return Location(os.path.dirname(self.name), self.base)

    def child(self, name: str) -> "Location":
        return Location(os.path.join(self.name, name), self.base)

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def is_file(self) -> bool:
        return os.path.isfile(self.path)

    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def stamp(self) -> Stamp:
        """The change time also moves when a copy brings its old modification time along."""
        with reading(self):
            status = os.stat(self.path)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def size(self) -> int:
        return self.stamp()[0]

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Whatever fails within the block becomes an error that names the file."""
        with reading(self), open(self.path, "rb") as file:
            yield file

    def entries(self) -> list[tuple[str, bool]]:
        """The names in a folder, and whether each is a folder itself."""
        with reading(self), os.scandir(self.path) as entries:
            return [(entry.name, entry.is_dir()) for entry in entries]

    def root(self) -> "tuple[Location, tuple[str, ...]]":
        """The folder that its files are named relative to, and the parts of a pattern below that.

        A folder that exists is no pattern, whatever its name holds.
        """
        if self.is_folder():
            return self, ()
        name, *pattern = os.path.split(os.path.expanduser(self.name))
        while glob.has_magic(name) and not Location(name, self.base).is_folder():
            name, *pattern = *os.path.split(name), *pattern
        return Location(name, self.base), tuple(pattern)

    def files(self, wanted: Callable[["Location"], bool] = bool) -> "list[Location]":
        """Itself, or the files of a folder or a glob in name order. Only `wanted` entries are visited."""
        if self.exists() and not self.is_folder():
            return [self]
        root, pattern = self.root()
        if "://" in self.name and pattern:
            raise InputError(f"{self}: only local files are read. Download or mount it first.")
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
        if (real := os.path.realpath(self.path)) in above:  # a link back up
            return
        head, rest = (pattern[0], pattern[1:]) if pattern else ("*", ())
        if head in ("", os.curdir, os.pardir):  # no listing holds these
            yield from self.child(head)._walk(rest, wanted, ()) if head or self.name else ()
            return
        if head == "**":
            yield from self._walk(rest, wanted, above)
        for name, is_folder in self.entries():
            fits = is_folder if head == "**" else fnmatch(name, head) and (is_folder or not rest)
            if fits and wanted(entry := self.child(name)):
                below = pattern if head == "**" else rest
                yield from entry._walk(below, wanted, (*above, real)) if is_folder else [entry]


AnyPath: TypeAlias = str | os.PathLike[str] | Location
