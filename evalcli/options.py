"""How a setting is declared: once, as a typed Struct field, for the flag, the YAML key and the keyword."""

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
    **constraints: Any,
) -> Meta:
    """Annotate a field with its help text. `constraints` are msgspec's, such as `ge=1`.

    A tuple is written `1,5` and a dict `255=1,7=0`, or by repeating the flag; None is `none`.
    `words` are the values of a path option that name no file.
    """
    return Meta(description=text, extra={"metavar": metavar, "path": path, "words": words}, **constraints)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def defaults_of(struct: type[Struct]) -> dict[str, Any]:
    return {
        field.name: field.default if field.default_factory is NODEFAULT else field.default_factory()
        for field in structs.fields(struct)
    }
