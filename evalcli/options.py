"""How a setting is declared: once, as a typed Struct field, for the flag, the YAML key and the keyword."""

import os
from collections.abc import Collection
from typing import Any, Literal

from msgspec import NODEFAULT, Meta, Struct, structs

PathUse = Literal["data", "read", "write"]  # "data" is read too, and may be an array instead


def option(
    text: str,
    metavar: str = "",
    *,
    path: PathUse | None = None,
    words: Collection[str] = (),
    several: bool = False,
    **constraints: Any,
) -> Meta:
    """Annotate a field with its help text. `constraints` are msgspec's, such as `ge=1`.

    A tuple is written `1,5` and a dict `255=1,7=0`, or by repeating the flag; None is `none`.
    `words` are the values of a path option that name no file. With `several`, it takes a list of paths too.
    """
    extra = {"metavar": metavar, "path": path, "words": words, "several": several}
    return Meta(description=text, extra=extra, **constraints)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def defaults_of(struct: type[Struct]) -> dict[str, Any]:
    return {
        field.name: field.default if field.default_factory is NODEFAULT else field.default_factory()
        for field in structs.fields(struct)
    }


def listed_paths(value: Any) -> list[str]:
    """Those of a list that holds nothing else."""
    listed = isinstance(value, list | tuple) and all(isinstance(item, str | os.PathLike) for item in value)
    return list(map(os.fspath, value)) if listed else []
