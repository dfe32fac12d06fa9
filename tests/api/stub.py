"""Writes evalcli/__init__.pyi from the settings: `python -m tests.api.stub`, after a setting changes."""

import inspect
import textwrap

import evalcli
from evalcli.api.keywords import taking
from evalcli.api.metrics import Metric, batch_settings_of
from tests.conftest import ROOT

PATH = ROOT / "evalcli" / "__init__.pyi"
HEAD = """\
# Written from the settings by `python -m tests.api.stub`, so that editors and type checkers see each keyword.
# ruff: noqa: E501
# fmt: off
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from evalcli.api.metrics import Metric
from evalcli.errors import EvalError, InputError, ResourceError
from evalcli.result import Result
from evalcli.version import __version__
"""


def spelt(hint):
    """The same in every version of Python, which differ in how they print unions."""
    if type(hint).__name__ in ("UnionType", "Union", "_UnionGenericAlias"):
        return " | ".join(map(spelt, hint.__args__))
    if (name := getattr(hint, "__name__", "")) == "Literal":
        return f"Literal[{', '.join(map(repr, hint.__args__))}]"
    if hasattr(hint, "__args__"):
        return f"{name}[{', '.join(map(spelt, hint.__args__))}]"
    return name.replace("NoneType", "None")


def definition(name, function, returns, *first, documented=True):
    parts, starred = list(first), False
    for each in inspect.signature(function).parameters.values():
        parts += ["*"] * (each.kind == each.KEYWORD_ONLY and not starred)
        starred |= each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL)
        default = "" if each.default is each.empty else f" = {each.default!r}".replace("Ellipsis", "...")
        star = "*" * (each.kind == each.VAR_POSITIONAL)
        parts += [f"{star}{each.name}: {spelt(each.annotation)}{default}"] * (each.name != "self")
    # A line holds whole parameters.
    joined = " ".join(part.replace(" ", "\xa0") + "," for part in parts).replace("'", '"')
    lines = textwrap.wrap(joined, 106, break_long_words=False, break_on_hyphens=False)
    body = f'"""{inspect.getdoc(function)}"""' if documented else "..."
    inner = textwrap.indent("\n".join(lines).replace("\xa0", " "), "    ")
    return f"def {name}(\n{inner}\n) -> {returns}:\n{textwrap.indent(body, '    ')}\n"


def metric_class(metric):
    def update(predictions, labels=None): ...

    update.__annotations__, update.__doc__ = Metric.update.__annotations__, Metric.update.__doc__
    methods = [
        definition("__init__", metric, "None", "self", documented=False),
        definition("update", taking(batch_settings_of(metric.command))(update), "None", "self"),
    ]
    methods[1] = methods[1].replace("(\n", "(  # type: ignore[override]\n", 1)
    body = "\n".join([f'"""{metric.__doc__}"""\n', *methods])
    return f"class {metric.__name__}(Metric):\n{textwrap.indent(body, '    ')}"


def text():
    names = sorted(evalcli.__all__)
    exported = textwrap.fill(
        ", ".join(f'"{name}"' for name in names), 106, initial_indent="    ", subsequent_indent="    "
    )
    parts = [HEAD, f"__all__ = [\n{exported},\n]\n"]
    for name in names:
        if inspect.isfunction(public := getattr(evalcli, name)):
            parts.append(definition(name, public, "Result"))
        elif inspect.isclass(public) and issubclass(public, Metric):
            parts.append(metric_class(public))
    return "\n".join(parts)


if __name__ == "__main__":
    PATH.write_text(text(), encoding="utf-8")
