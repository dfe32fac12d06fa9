"""Typer commands made from settings Structs, so that no option is typed out twice."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from textwrap import wrap
from typing import Any, Literal, get_args, get_origin

import typer
from msgspec import Struct
from typer.core import TyperCommand

from evalcli.api.options import Option, options_in
from evalcli.options import flag
from evalcli.settings.common import TaskSettings

_PANELS = {
    "Strictness": "Doubts",
    "GateSettings": "Gates",
    "Analysis": "Slices and intervals",
    "ReportSettings": "Reports",
    "Execution": "Execution",
    "Scaling": "Execution",
    "CompareSettings": "Comparison",
}
_INPUT = "Reading the input"
# Beside those that name an input, these say what its values are.
_OF_INPUT = (
    "*column read ranked *_type *_format *_position class_offset split normalized angle_unit "
    "counterclockwise on_* *_map *_ids reduce_zero_label class_axis spatial_axes check_affines *offset_unit "
    "*ends *_layout include_bos_eos_tag for_models"
)


def make_command(
    structs: Iterable[type[Struct]],
    action: Callable[[dict[str, Any]], int],
    options: Mapping[str, Option] | None = None,
    example: str = "",
) -> Callable[..., int]:
    """A function for Typer, with the Structs' fields (or just `options`) and the first one's docstring.

    `action` gets the options that were given, still as text, and returns the exit code.
    """
    structs = list(structs)
    parameters = [
        _parameter(option, _panel(option, struct))
        for struct in structs
        for name, option in options_in(struct).items()
        if options is None or options.get(name) is option
    ]

    def command(**values: Any) -> int:
        return action({name: value for name, value in values.items() if value not in (None, [], ())})

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = help_text(structs[0], example)
    return command


def _panel(option: Option, struct: type[Struct]) -> str | None:
    if not issubclass(struct, TaskSettings):
        return _PANELS.get(struct.__name__)
    reads = option.name != "iou_type" and any(fnmatchcase(option.name, each) for each in _OF_INPUT.split())
    return "Reports" if option.path == "write" else _INPUT if option.path or reads else "Scoring"


def _parameter(option: Option, panel: str | None) -> inspect.Parameter:
    kind: Any = bool if option.is_switch else list[str] if option.repeatable else str
    text = option.help
    if option.is_argument:
        default = typer.Argument(help=text, metavar=option.name.upper() + "..." * option.repeatable)
    else:
        literals = (member for member in option.members if get_origin(member) is Literal)
        choices = [str(choice) for literal in literals for choice in get_args(literal)]
        if choices and not option.metavar:
            text += f" One of {', '.join(choices)}."
        if shown := _default(option):
            text += f" Default: {shown}."
        names = "/".join(filter(None, (flag(option.name), option.negation)))
        value = None if option.is_switch else option.metavar or _metavar(option, bool(choices))
        offered = (lambda: choices) if choices else None
        default = typer.Option(
            None, names, help=text, metavar=value, rich_help_panel=panel, autocompletion=offered
        )
        kind = kind | None
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


def _metavar(option: Option, has_choices: bool) -> str:
    kinds = option.members
    fits = {"PATH": option.path, "N": int in kinds, "X": float in kinds, "NAME": has_choices}
    return next(filter(fits.get, fits), "TEXT")


def _default(option: Option) -> str:
    if option.required or option.is_switch or option.default in (None, {}, (), "auto"):
        return ""
    return ",".join(map(str, option.default)) if isinstance(option.default, tuple) else str(option.default)


def help_text(struct: type[Struct], example: str = "") -> str:
    """Its docstring, with the examples first, under Click's mark against wrapping."""
    paragraphs = inspect.cleandoc(struct.__doc__ or "").split("\n\n")
    examples = [text for text in paragraphs if text.startswith("Example:")]
    others = [text for text in paragraphs if text not in examples]
    lines = (
        wrap(text, 74, subsequent_indent="    ", break_on_hyphens=False)
        for text in ([example] if example else examples)
    )
    return "\n\n".join(["\n".join(["\b", *map(" \\\n".join, lines)]), *others])


class SectionedCommand(TyperCommand):
    """Plain help, which is half as long as rich's boxes, with the shared options under their own headings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            is_argument = parameter.param_type_name == "argument"
            title = "Arguments" if is_argument else getattr(parameter, "rich_help_panel", None) or "Options"
            if record := parameter.get_help_record(ctx):
                name = is_argument and parameter.metavar
                sections.setdefault(title, []).append((name or record[0], record[1]))
        # A command's own options come first, unless there is only --help.
        order = ["Arguments", *["Options"] * bool(sections["Options"][1:]), "Comparison", "Scoring", _INPUT]
        order += [*_PANELS.values(), "Options"]
        for title, records in sorted(sections.items(), key=lambda section: order.index(section[0])):
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)
