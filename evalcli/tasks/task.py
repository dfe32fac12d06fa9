"""What the engine needs from a command.

Each batch goes through `check`, `observe` and `tally` on a worker thread. The per-sample columns between
the last two also feed `--output`, slices, the fingerprint, the bootstrap and `compare`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from msgspec import Struct

from evalcli import kernels
from evalcli.columns import Columns
from evalcli.inputs.source import Batch, Source
from evalcli.kernels.backend import Backend
from evalcli.ragged import Array
from evalcli.result import Result, Scale
from evalcli.state import State
from evalcli.tasks.settings import TaskSettings

if TYPE_CHECKING:
    from evalcli.formats.writers import Writer

# How often each sample is drawn, (resamples, samples) -> each metric, (resamples,), NaN where undefined.
Statistic: TypeAlias = Callable[[Array], dict[str, Array]]


SHARE, COUNT, MISTAKES = Scale(), Scale(high=None), Scale(high=None, lower_is_better=True)


class Spec(Struct, frozen=True):
    """All that turns a state into a result, in plain JSON types (lists, not tuples; text keys).

    It is saved with a state, and only states with equal specs merge. So it holds no path, and nothing that
    depends on which samples were read.
    """

    command: str
    settings: dict[str, Any]  # whatever can change the figures, with defaults resolved
    classes: list[str] | None = None
    facts: dict[str, Any] = {}  # anything else that the report needs


@dataclass(frozen=True)
class Output:
    """A file of per-sample rows. `rows` runs on a worker; the engine writes them in input order."""

    path: str
    rows: Callable[[Batch, Columns], Columns]
    open: Callable[[str], AbstractContextManager["Writer"]] | None = None  # by default, by its ending

    def writer(self) -> AbstractContextManager["Writer"]:
        from evalcli.formats.writers import open_writer

        return (self.open or open_writer)(self.path)


class Task(ABC):
    """One job with its inputs opened. It can be pickled, and its methods may run on many threads."""

    name: ClassVar[str]
    Settings: ClassVar[type[TaskSettings]]  # its docstring is the command's help
    sample: ClassVar[str]  # what one sample is, in the plural
    scales: ClassVar[Mapping[str, Scale]]  # by a pattern of names: every metric, and any figure but a COUNT

    source: Source
    spec: Spec

    def __init__(self, settings: Any, device: str) -> None:
        """Subclasses go on to open the inputs, and set `source` and `spec`."""
        self.given, self.device = settings, device
        self.warnings: list[str] = []  # found while opening

    @property
    def backend(self) -> Backend:
        return kernels.select(self.device)

    def check(self, batch: Batch) -> Batch:
        """Refuse bad values and bring the columns into the kernels' form. It may drop samples."""
        return batch

    @abstractmethod
    def observe(self, batch: Batch) -> Columns:
        """Run the kernels on a checked batch that is not empty: columns with one row per sample."""

    @abstractmethod
    def tally(self, samples: Columns) -> State:
        """The state of any rows of `observe`'s columns."""

    @classmethod
    @abstractmethod
    def report(cls, spec: Spec, state: State) -> Result:
        """The figures, tables, warnings and headline of any state, an empty one too."""

    @classmethod
    def scales_in(cls, result: Result) -> dict[str, Scale]:
        """The scale of each of a result's figures, by the first pattern that fits its name."""
        of_classes = [key for row in result.per_class[:1] for key in row if key not in ("id", "name")]
        return {
            name: next((scale for pattern, scale in cls.scales.items() if fnmatchcase(name, pattern)), COUNT)
            for name in (*result.metrics, *result.counts, *of_classes)
        }

    @classmethod  # noqa: B027
    def verify(cls, spec: Spec, state: State) -> None:
        """Refuse what only the whole input shows, such as having no rows. Not run on slices or shards."""

    def outputs(self) -> list[Output]:
        return []

    def label_digests(self, batch: Batch, samples: Columns) -> Array | None:
        """Each sample's `digest` of its labels alone, the same in any file format; None without labels."""
        return None

    @classmethod
    def proportions(cls, result: Result) -> dict[str, tuple[int, int]]:
        """Metrics that are hits out of trials. If any, they get Wilson intervals, not a bootstrap."""
        return {}

    @classmethod
    def bootstraps(cls, spec: Spec) -> bool:
        """Whether its intervals need every sample's summary."""
        return not cls.proportions(cls.report(spec, State()))

    @classmethod
    def hits(cls, spec: Spec, summaries: Columns) -> dict[str, Array]:
        """For each of `proportions`, a flag for every trial, for McNemar's test."""
        return {}

    @abstractmethod
    def summarise(self, samples: Columns) -> Columns:
        """The few small columns that `statistic` and `merit` need. They are kept for the whole input.

        Equal rows are resampled as one, so leave out ids and whatever else the figures do not depend on.
        """

    @classmethod
    @abstractmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        """The metrics as a function of sample weights. With weights of 1 it gives `report`'s."""

    @classmethod
    @abstractmethod
    def merit(cls, spec: Spec, summaries: Columns) -> Array:
        """How well each sample did, higher being better: `compare` lists those that got worse."""

    def answers(self, summaries: Columns) -> Columns:
        """What `compare` shows of those samples, such as their `label` and `prediction`."""
        return {}
