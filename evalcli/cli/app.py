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
_COMPARED = {
    "mean-iou": "main/ branch/ --labels masks/ --preset voc",
    "panoptic": "main.json branch.json --labels truth.json",
    "viterbi": "main.npy branch.npy --labels label_ids.npy",
    "nms": "main.json branch.json --labels truth.json",
    "mean-ap": "main.json branch.json --labels truth.json",
    "span-f1": "main.conll branch.conll",
}
_OWN_MODULES = ("run", "inspect")


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """With only the command that `arguments` name, if they name one: building the others takes time."""
    app = _group(HELP, completes=True)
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
    """The first that is no example, which Typer would cut to one line."""
    paragraphs = (documented.__doc__ or "").split("\n\n")
    return " ".join(next(text for text in paragraphs if "Example:" not in text).split())


def _group(text: str, completes: bool = False) -> typer.Typer:
    return typer.Typer(
        help=text,
        add_completion=completes,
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
    example = _COMPARED.get(command.removeprefix("compare ")) if command.startswith("compare") else None
    shown = f"Example: evalcli {command} {example} --fail-if-worse" if example else ""
    return make_command(structs_of(command), partial(job.run_command, command), options_of(command), shown)
