"""What the engine needs from a command.

Each batch goes through `observe` and `tally` on a worker thread. The per-sample columns between
the two also feed `--output`, slices, the fingerprint, the bootstrap and `compare`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, ClassVar, TypeAlias

from evalcli import kernels
from evalcli.columns import Columns, concat, take
from evalcli.doubts import Outcome
from evalcli.kernels.backend import Backend
from evalcli.kernels.groups import members
from evalcli.pictures import Picture
from evalcli.ragged import Array
from evalcli.result import Result, Scale
from evalcli.samples import Output, Spec
from evalcli.settings.common import TaskSettings
from evalcli.state import State

# How often each sample is drawn, (resamples, samples) -> each metric, (resamples,), NaN where undefined.
Statistic: TypeAlias = Callable[[Array], dict[str, Array]]

# In the facts of a comparison's specs: a figure's name, such as recall[fraud] -> its key and class id.
CLASS_FIGURES = "class figures"

SHARE, COUNT, MISTAKES = Scale(), Scale(high=None), Scale(high=None, lower_is_better=True)


class Task(ABC):
    """The arithmetic of one command, on typed batches. It can be pickled, and may run on many threads."""

    name: ClassVar[str]
    Settings: ClassVar[type[TaskSettings]]  # its docstring is the command's help
    poor: ClassVar[float] = 0.25  # the main metric of a misread input lies below this
    sample: ClassVar[str]  # what one sample is, in the plural
    scales: ClassVar[Mapping[str, Scale]]  # by a pattern of names: every metric, and any figure but a COUNT
    has_gpu_kernels: ClassVar[bool] = True
    lists_every_sample: ClassVar[bool] = True  # not if predictions say nothing of a sample without any
    by_class_order: ClassVar[tuple[str, ...]] = ()  # metrics that depend on the classes' places in their list
    tested_by_class: ClassVar[tuple[str, ...]] = ()  # the keys that `statistic` gives if CLASS_FIGURES asks

    def __init__(self, spec: Spec, device: str = "cpu") -> None:
        self.spec, self.device = spec, device if self.has_gpu_kernels else "cpu"

    @property
    def backend(self) -> Backend:
        return kernels.select(self.device)

    @property
    def budget(self) -> int:
        """The bytes in all the batches in flight, whatever the core count."""
        return 64 << 20

    @abstractmethod
    def observe(self, batch: Any) -> Columns:
        """Run the kernels on a batch that is not empty: columns with one row per sample."""

    @abstractmethod
    def tally(self, samples: Columns) -> State:
        """The state of any rows of `observe`'s columns."""

    def tally_slices(self, samples: Columns, codes: Array, count: int) -> Iterator[State]:
        """The states of `count` slices, given each sample's. None is without a sample."""
        return (self.tally(take(samples, rows)) for rows in members(codes, count))

    @classmethod
    @abstractmethod
    def report(cls, spec: Spec, state: State) -> Result:
        """The figures, tables, warnings and headline of any state, an empty one too."""

    @classmethod
    def report_slices(cls, spec: Spec, states: Sequence[State]) -> Iterator[Result]:
        """As `report` gives them, but only their metrics, counts and classes are read."""
        return (cls.report(spec, state) for state in states)

    @classmethod
    def scales_in(cls, result: Result) -> dict[str, Scale]:
        """The scale of each of a result's figures, by the first pattern that fits its name."""
        of_classes = [key for row in result.per_class[:1] for key in row if key not in ("id", "name")]
        return {
            name: next((scale for pattern, scale in cls.scales.items() if fnmatchcase(name, pattern)), COUNT)
            for name in (*result.metrics, *result.counts, *of_classes)
        }

    @classmethod
    def outcome(cls, result: Result) -> Outcome | None:
        """Whether the result is so good or so bad that it tells against a guess."""
        value = result.metrics.get(result.headline.metric)
        return "perfect" if value == 1 else "poor" if value is not None and 0 <= value < cls.poor else None

    @classmethod  # noqa: B027
    def verify(cls, spec: Spec, state: State) -> None:
        """Refuse what only the whole input shows, such as having no rows. Not run on slices or shards."""

    def outputs(self, settings: Any) -> list[Output]:
        return []

    def picture(self, batch: Any, result: Result) -> Picture | None:
        """What to draw, if anything, of one of the result's worst samples, given as a batch of one."""
        raise NotImplementedError

    def label_digests(self, batch: Any, samples: Columns) -> Array | None:
        """Each sample's `digest` of its labels alone, the same in any file format; None without labels."""
        return None

    @classmethod
    def proportions(cls, spec: Spec, result: Result) -> dict[str, tuple[int, int]]:
        """Metrics that are hits out of trials. They get Wilson intervals, not a bootstrap."""
        return {}

    @classmethod
    def hits(cls, spec: Spec, summaries: Columns) -> dict[str, Array]:
        """For metrics that are hits out of the same trials for any model, a flag for each: McNemar's test."""
        return {}

    @classmethod
    def delong_terms(cls, spec: Spec, summaries: Columns) -> dict[str, Array]:
        """For areas under a ROC curve, each sample's part in the error: DeLong's interval and test."""
        return {}

    @classmethod
    def bootstraps(cls, spec: Spec) -> bool:
        """Whether there can be no intervals without every sample's summary."""
        return True

    def is_tallied_whole(self, samples: Columns) -> bool:
        """Whether their tallies can be resampled, so that no summaries need be kept for intervals."""
        return False

    @classmethod
    def to_resample(cls, spec: Spec, state: State, summaries: Columns) -> tuple[Columns, Array | None]:
        """The `summaries` that were kept; or in their place kinds of sample, and the count of each."""
        return summaries, None

    @abstractmethod
    def summarise(self, samples: Columns) -> Columns:
        """The few small columns that `statistic` and `sample_scores` need. They are kept for the whole input.

        Equal rows are resampled as one, so leave out ids and whatever else the figures do not depend on.
        """

    @classmethod
    @abstractmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        """The metrics as a function of sample weights. With weights of 1 it gives `report`'s."""

    @classmethod
    @abstractmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        """How well each sample did, higher being better: `compare` lists those that got worse."""

    @classmethod
    def pooled(cls, a: tuple[Spec, Columns], b: tuple[Spec, Columns]) -> tuple[Spec, Columns]:
        """Two models' summaries as one model's, A's first, so that `statistic` can mix them."""
        return a[0], concat([{name: own[name] for name in a[1] if name in b[1]} for _, own in (a, b)])

    def answers(self, summaries: Columns) -> Columns:
        """What `compare` shows of those samples, such as their `label` and `prediction`."""
        return {}
