"""What a run found. Its JSON form is a contract: keys may be added, never renamed or removed."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import chain, count
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from evalcli.pictures import Picture

SCHEMA_VERSION = 1
_SHOWN = 3  # metrics in a result's repr

Row: TypeAlias = dict[str, Any]
Metrics: TypeAlias = dict[str, float | None]  # None where undefined
# What a decision rests on, strongest first. "file" is what the file declares, and "name" a usual name.
Evidence: TypeAlias = Literal["flag", "file", "name", "values", "default"]


class Interval(Struct, omit_defaults=True):
    low: float | None
    high: float | None
    level: float
    method: str  # "wilson", "newcombe", "delong" or "bootstrap"
    resamples: int | None = None
    seed: int | None = None


class Slice(Struct):
    """The samples for which `column` holds `value`."""

    column: str
    value: str
    metrics: Metrics
    counts: dict[str, int]
    per_class: list[Row] = []
    intervals: dict[str, Interval] = {}
    differences: list[Row] | UnsetType = UNSET  # in a comparison, as its table of that name
    model: str | UnsetType = UNSET  # in a comparison of more than two


class Gate(Struct):
    name: str  # such as top1, iou[person] or top1@site:night, with wildcards expanded
    kind: str  # "min", "max", "max_drop" or "not_worse"
    limit: float
    value: float | None
    passed: bool
    baseline: float | None = None


class Headline(Struct):
    """The figures that reports lead with, so that they need not know the task."""

    metric: str = ""
    per_class: str = ""  # the key by which classes are ranked, worst (lowest) first


class Scale(Struct, frozen=True):
    """The values that a figure can take, None being no bound, and which way is better."""

    low: float | None = 0.0
    high: float | None = 1.0
    lower_is_better: bool = False


class Decision(Struct, frozen=True):
    """One choice that was made in reading the input."""

    input: str  # the setting that names it, such as labels; empty for what concerns several
    subject: str  # such as "header", "label column" or "pairing"
    value: str
    evidence: Evidence
    flag: str  # overrules it, with capitals where a value goes
    pin: tuple[str, ...] = ()  # the arguments that make this very choice


class Doubt(Struct, frozen=True):
    """A reason to distrust the figures: a second reading fits, or the evidence conflicts."""

    name: str  # one of `doubts.NAMES`
    message: str
    remedy: str  # flags to add, with capitals where the user must supply a value


class Input(Struct):
    path: str
    columns: dict[str, str] = {}  # role -> the column chosen for it


class Run(Struct):
    """How the result was made. Of all this, only the reading can change the figures."""

    version: str = ""
    backend: str = ""
    seconds: float = 0.0
    workers: int = 0
    inputs: list[Input] = []
    reading: list[Decision] = []
    notes: list[str] = []  # on shards and checkpoints


class Result(Struct, kw_only=True, dict=True):
    """Figures at full precision.

    `per_class` rows start with `id` and `name`. Reports draw any entry of `tables` as a table, and four
    as charts: `confusions` (rows of label, prediction and count, the first two as class ids or None for the
    background, with label_name and prediction_name), `errors` (rows of type, count and gain), `pr_curves`
    (rows of id, name, and equally long lists recall and precision) and `roc_curves` (with fpr and tpr).
    """

    schema_version: int = SCHEMA_VERSION
    command: str = ""
    metrics: Metrics = {}
    counts: dict[str, int] = {}
    per_class: list[Row] = []
    tables: dict[str, list[Row]] = {}
    slices: list[Slice] = []
    intervals: dict[str, Interval] = {}
    gates: list[Gate] = []
    doubts: list[Doubt] = []
    warnings: list[str] = []  # with the message of each doubt
    settings: dict[str, Any] = {}
    fingerprint: str | None = None  # of the labels, whatever their format and row order
    id_fingerprint: str | None = None  # of the ids, then a colon, then of which id has which label
    headline: Headline = field(default_factory=Headline)
    scales: dict[str, Scale] = {}  # of each metric, count and figure of a class
    run: Run = field(default_factory=Run)

    @cached_property
    def pictures(self) -> list[Picture]:
        """The worst samples, if an HTML report is to draw them. They are no part of the JSON."""
        return []

    @cached_property
    def earlier(self) -> "Result | None":
        """The baseline, for the tables to show beside it. It is no part of the JSON."""
        return None

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)

    def __repr__(self) -> str:
        names = sorted(self.metrics, key=lambda name: name != self.headline.metric)
        shown = {name: self.metrics[name] for name in names[:_SHOWN]}
        parts = [f"{name}={value if value is None else round(value, 4)}" for name, value in shown.items()]
        parts += [f"{len(names) - _SHOWN} more"] * (len(names) > _SHOWN)
        parts += [f"warnings={len(self.warnings)}"] * bool(self.warnings)
        parts += [f"passed={self.passed}"] * bool(self.gates)
        return f"<Result of {self.command}: {', '.join(parts)}>"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("command", self.command), ("metrics", self.metrics)]

    def flat(self) -> dict[str, float]:
        """Every defined figure by a name that loggers take: `top1`, `iou/person`, `site/night/top1`."""
        found: dict[str, float] = {}
        for name, value in chain(_logged(self), *map(_logged, self.slices)):
            # Names that repeat, or differ only in what loggers refuse, must not overwrite each other.
            spellings = chain([name], (f"{name}_{number}" for number in count(2)))
            found[next(each for each in spellings if each not in found)] = value
        return {name: value for name, value in found.items() if isinstance(value, int | float)}

    def doubt(self, *doubts: Doubt) -> None:
        """Add doubts, and their messages as warnings."""
        self.doubts = list(dict.fromkeys([*self.doubts, *doubts]))
        self.warnings = list(dict.fromkeys([*self.warnings, *(doubt.message for doubt in doubts)]))

    def drop_doubts(self, names: Collection[str]) -> None:
        """Take out the doubts of these names, with their warnings."""
        messages = {doubt.message for doubt in self.doubts if doubt.name in names}
        self.doubts = [doubt for doubt in self.doubts if doubt.name not in names]
        self.warnings = [text for text in self.warnings if text not in messages]

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = msgspec.to_builtins(self)
        return document


def _logged(scope: Result | Slice) -> Iterator[tuple[str, Any]]:
    """A scope's figures, with `_` for each character of users' text that MLflow would refuse."""

    def part(text: object) -> str:
        return re.sub(r"[^\w. -]|^\.+$|^$", "_", str(text))

    place = ""
    if isinstance(scope, Slice):
        place = "".join(
            f"{part(text)}/" for text in (scope.model, scope.column, scope.value) if text is not UNSET
        )
    figures: Row = scope.metrics | scope.counts
    for name, bounds in scope.intervals.items():
        figures |= {f"{name}/low": bounds.low, f"{name}/high": bounds.high}
    for name, value in figures.items():
        yield place + "/".join(map(part, name.replace("]", "").replace("[", "/").split("/"))), value
    for row in scope.per_class:
        owner = part(row.get("id") if row.get("name") is None else row["name"])
        yield from ((f"{place}{key}/{owner}", row[key]) for key in row if key not in ("id", "name"))


class Cell(Struct):
    """Which of a matrix's jobs one is."""

    job: str  # the name that the matrix has in the file
    values: dict[str, str]


class JobResult(Struct, kw_only=True):
    """One job of a YAML run: its result, or the error that stopped it."""

    name: str
    command: str
    exit_code: int
    result: Result | None = None
    error: str | None = None
    matrix: Cell | UnsetType = UNSET


class RunResult(Struct, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    command: str = "run"
    exit_code: int = 0
    jobs: list[JobResult] = []
