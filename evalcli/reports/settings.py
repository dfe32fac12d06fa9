"""The gate and report options that every scoring command shares."""

import math
import os
from typing import Annotated, Any

from msgspec import Struct

from evalcli.errors import InputError
from evalcli.options import flag, option
from evalcli.urls import STANDARD_STREAM, real_path

STDOUT = STANDARD_STREAM
FORMATS = ("json", "markdown", "junit", "csv", "html")


class GateSettings(Struct, kw_only=True, frozen=True):
    min: Annotated[
        dict[str, float],
        option("Exit 3 if a figure is below X: top1=0.76, iou[*]=0.5, top1@site:night=0.7.", "NAME=X"),
    ] = {}
    max: Annotated[dict[str, float], option("Exit 3 if a figure is above its limit.", "NAME=X")] = {}
    max_drop: Annotated[
        dict[str, float], option("Exit 3 if a figure is more than X worse than in --baseline.", "NAME=X")
    ] = {}
    baseline: Annotated[
        Any,
        option("An earlier run's --json, to show beside this one's and for --max-drop.", "FILE", path="read"),
    ] = None

    def __post_init__(self) -> None:
        for kind, name, limit in self.limits():
            if not math.isfinite(limit):
                raise InputError(f"{flag(kind)} {name}={limit}: the limit must be a finite number.")
        if self.max_drop and self.baseline is None:
            raise InputError("--max-drop needs --baseline, the --json of the run to compare with.")

    @property
    def any(self) -> bool:
        return bool(self.limits()) or self.baseline is not None

    def limits(self) -> list[tuple[str, str, float]]:
        """Each gate's kind, name and limit."""
        kinds = {"min": self.min, "max": self.max, "max_drop": self.max_drop}
        return [(kind, name, limit) for kind, limits in kinds.items() for name, limit in limits.items()]


def _report(text: str) -> Any:
    return option(text, "PATH|-", path="write")


class ReportSettings(Struct, kw_only=True, frozen=True):
    json: Annotated[str | None, _report("Write the whole result as JSON.")] = None
    markdown: Annotated[str | None, _report("Write Markdown; $GITHUB_STEP_SUMMARY is appended to.")] = None
    junit: Annotated[str | None, _report("Write JUnit XML, with a test case for each gate.")] = None
    csv: Annotated[str | None, _report("Write every figure as a row of CSV.")] = None
    html: Annotated[str | None, _report("Write one self-contained page; needs evalcli[html].")] = None
    all_classes: Annotated[bool, option("List every class and slice, not only the worst.")] = False
    quiet: Annotated[bool, option("Print no tables and no progress bar.")] = False

    def __post_init__(self) -> None:
        taken: dict[str, str] = {}
        for kind, path in self.targets().items():
            if not path:
                raise InputError(f"{flag(kind)} is empty: give a path, or - for standard output.")
            first = taken.setdefault(path if path == STDOUT else real_path(path), kind)
            if first != kind:
                place = "standard output" if path == STDOUT else path
                raise InputError(f"{flag(first)} and {flag(kind)} both write to {place}; only one can.")

    def targets(self) -> dict[str, str]:
        """The path of each report that was asked for."""
        paths = {kind: getattr(self, kind) for kind in FORMATS}
        return {kind: os.fspath(path) for kind, path in paths.items() if path is not None}


def is_step_summary(path: str) -> bool:
    """Whether this is GitHub's job summary, which several commands may add to."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return bool(summary) and os.path.realpath(path) == os.path.realpath(str(summary))
