"""Options as typed Python keywords: what `help`, notebooks and the package's stub show."""

import inspect
import operator
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, Literal, TypeVar, get_args, get_origin

from evalcli.api.coercion import members_of
from evalcli.api.options import Option

F = TypeVar("F", bound=Callable[..., Any])


def taking(options: Iterable[Option]) -> Callable[[F], F]:
    """Show a function's `**settings` as these options. One that several commands have takes all its types."""

    def declare(function: F) -> F:
        signature = inspect.signature(function)
        own = {name: each for name, each in signature.parameters.items() if each.kind != each.VAR_KEYWORD}
        by_name: dict[str, list[Option]] = {}
        for option in (option for option in options if option.name not in own):
            by_name.setdefault(option.name, []).append(option)
        parameters = [*own.values(), *map(_keyword, by_name.values())]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return declare


def _keyword(alike: Sequence[Option]) -> inspect.Parameter:
    first = alike[0]
    types = [_accepted(option.type) for option in alike]
    types += [os.PathLike[str]] * any(option.path for option in alike)
    types += [int] * any(
        option.metavar == "NAME" and str in option.members for option in alike
    )  # a class's id
    default = first.default if all(option.default == first.default for option in alike) else ...
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(first.name, kind, default=default, annotation=_union(types))


def _accepted(hint: Any) -> Any:
    """What a caller may pass for a setting of this type. A list or a mapping may be text, as for its flag."""
    types: list[Any] = []
    for member in members_of(hint):
        origin, arguments = get_origin(member), get_args(member)
        if origin is tuple:
            item = _accepted(arguments[0])
            item = int | str if item is str else item  # a class may go by its id
            types += [item, Collection[item], str]  # type: ignore[valid-type]
        elif origin is dict:
            value = _accepted(arguments[1])
            types += [Mapping[Any, value], Sequence[str], str]  # type: ignore[valid-type]
        else:
            types.append(member)
    return _union(types)


def _union(types: Iterable[Any]) -> Any:
    members = list(dict.fromkeys(member for each in types for member in members_of(each)))
    if Any in members:
        return Any
    choices = [choice for member in members if get_origin(member) is Literal for choice in get_args(member)]
    others = [member for member in members if get_origin(member) is not Literal]
    others.sort(key=lambda member: member is type(None))
    return reduce(operator.or_, [Literal[tuple(choices)], *others] if choices else others)
