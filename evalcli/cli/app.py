"""The Typer application."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

import typer

from evalcli import kernels
from evalcli.api.jobs import options_of, structs_of
from evalcli.cli import job
from evalcli.cli.adapter import SectionedCommand, help_text, make_command
from evalcli.engine.settings import CompareSettings
from evalcli.tasks import COMMANDS
from evalcli.version import __version__

HELP = """Evaluate classification, segmentation, detection and tagging models from saved predictions.

Exit codes: 0 done, 2 bad usage or input, 3 a gate failed, 4 the environment failed.
"""
_OWN_MODULES = ("run", "inspect")


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """With only the command that `arguments` name, if they name one: building the others takes time."""
    app = _group(HELP)
    app.callback()(_options)
    for name in _wanted(arguments, [*COMMANDS, "compare", "merge", *_OWN_MODULES]):
        if name == "compare":
            comparisons = _group(help_text(CompareSettings))
            for compared in _wanted(arguments[1:], list(COMMANDS)):
                _add(comparisons, compared, _job_command(f"compare {compared}"), f"Compare by {compared}.")
            app.add_typer(comparisons, name=name, short_help=_first_paragraph(CompareSettings))
        elif name in _OWN_MODULES:
            _add(app, name, import_module(f"evalcli.cli.{name}").command())
        else:
            _add(app, name, _job_command(name))
    return app


def _add(app: typer.Typer, name: str, command: Callable[..., int], summary: str = "") -> None:
    app.command(name, cls=SectionedCommand, short_help=summary or _first_paragraph(command))(command)


def _first_paragraph(documented: object) -> str:
    """Typer would cut it to one line."""
    return " ".join((documented.__doc__ or "").partition("\n\n")[0].split())


def _group(text: str) -> typer.Typer:
    return typer.Typer(
        help=text,
        add_completion=False,
        rich_markup_mode=None,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )


def _wanted(arguments: Sequence[str], names: list[str]) -> list[str]:
    return [name for name in arguments[:1] if name in names] or names


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"evalcli {__version__} (back end: {kernels.select().name})")
        raise typer.Exit


def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version and the back end."
    ),
) -> None:
    pass


def _job_command(command: str) -> Callable[..., int]:
    return make_command(structs_of(command), partial(job.run_command, command), options_of(command))
