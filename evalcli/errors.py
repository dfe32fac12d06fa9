"""The failures that are the user's to mend, each with its exit code. Anything else is a bug."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, ClassVar


class EvalError(Exception):
    exit_code: ClassVar[int]


class InputError(EvalError, ValueError):
    """Bad usage or bad input. Names the file, the row, the value found, what was expected and the fix."""

    exit_code = 2

    def __init__(self, message: str, *remedies: str) -> None:
        """Each remedy is flags that may mend it, with FILE for a path. `inspect` tries them in turn."""
        super().__init__(message)
        self.remedies = remedies


class BaselineError(InputError):
    """The baseline cannot be compared with. The run's `result` is sound, and can be the new baseline."""

    result: Any = None


class ResourceError(EvalError, RuntimeError):
    """The disk, the memory, the object store or the cluster failed."""

    exit_code = 4


def examples(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, quoted, for a message."""
    first = [shorten(repr(value)) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")


def shorten(text: str, limit: int = 80) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that suggests the closest valid name, or lists them when none is close."""
    from difflib import get_close_matches

    names = list(valid)
    close = get_close_matches(name, names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {examples(names, 20)}."
