"""The options that every scoring command shares, and those of `merge` and `compare`."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct

from evalcli import kernels, limits
from evalcli.errors import InputError
from evalcli.inputs.batch import Shard
from evalcli.options import option

SaveState = Annotated[str | None, option("Save the counts, for evalcli merge.", "FILE", path="write")]


class Execution(Struct, kw_only=True, frozen=True):
    """How a job runs. None of it changes the result."""

    device: Annotated[str, option("Where the kernels run.", "cpu|cuda[:N]|auto")] = "cpu"
    workers: Annotated[
        Annotated[int, Meta(ge=1, le=4096)] | None,
        option("Threads; by default, one for each usable core.", "N"),
    ] = None
    batch_size: Annotated[
        Annotated[int, Meta(ge=1)] | None, option("At most this many samples in a batch.", "ROWS")
    ] = None

    def __post_init__(self) -> None:
        kernels.check_device(self.device)


class Scaling(Struct, kw_only=True, frozen=True):
    save_state: SaveState = None
    shard: Annotated[str | None, option("Score only part I of N, from 1, for --save-state.", "I/N")] = None
    scheduler: Annotated[str | None, option("Run on Dask; needs evalcli[dask].", "ADDRESS|local")] = None
    checkpoint: Annotated[
        str | None, option("Keep finished shards here, and resume from them.", "DIR", path="write")
    ] = None

    def __post_init__(self) -> None:
        self.own_shard()

    def own_shard(self) -> Shard:
        if self.shard is None:
            return Shard()
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", self.shard.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--shard is {self.shard!r}; expected I/N with I from 1 to N, such as 2/8.")
        return Shard(int(match[1]) - 1, int(match[2]))


class Resampling(Struct, kw_only=True, frozen=True):
    confidence_level: Annotated[float, option("The level of intervals and tests.", "X", gt=0, lt=1)] = 0.95
    resamples: Annotated[
        int, option("Bootstrap or permutation resamples.", "N", ge=20, le=limits.RESAMPLES)
    ] = 1000
    seed: Annotated[int, option("The seed of the resamples.", "N", ge=0)] = 0

    def resampling(self) -> dict[str, Any]:
        """These settings alone, without a subclass's."""
        return {name: getattr(self, name) for name in Resampling.__struct_fields__}


class Slicing(Resampling, kw_only=True, frozen=True):
    by: Annotated[tuple[str, ...], option("Also score each value of this column.", "COLUMN")] = ()
    by_table: Annotated[Any, option("A table of --by columns, keyed by id or image.", path="data")] = None

    def __post_init__(self) -> None:
        if self.by_table is not None and not self.by:
            raise InputError("--by-table needs --by, the column to slice on.")


class Analysis(Slicing, kw_only=True, frozen=True):
    confidence_interval: Annotated[bool, option("Give each metric an interval.")] = False


class MergeSettings(Struct, kw_only=True, frozen=True):
    """Add up states saved with --save-state, and report them as one run.

    Example: evalcli merge part-*.state --min top1=0.76
    """

    states: Annotated[
        tuple[str, ...], option("State files, folders of them or globs.", path="read", min_length=1)
    ]
    save_state: SaveState = None
    confidence_interval: Annotated[
        bool, option("Give intervals; implied if the states were saved with it.")
    ] = False


class CompareSettings(Slicing, kw_only=True, frozen=True):
    """Score models on the same samples, and test whether each B differs from A.

    Example: evalcli compare accuracy main.parquet branch.parquet --by site --fail-if-worse
    """

    a: Annotated[Any, option("The reference model's predictions.", path="data")]
    b: Annotated[Any, option("The candidate's predictions. Several are ranked.", path="data", several=True)]
    shared_ids: Annotated[bool, option("Compare on the samples that all the models have.")] = False
    fail_if_worse: Annotated[bool, option("Exit 3 if B is significantly worse than A, or in any slice.")] = (
        False
    )
    metric: Annotated[
        tuple[str, ...],
        option(
            "What --fail-if-worse tests, such as top1 or recall[CLASS]; by default, the main metric.", "NAME"
        ),
    ] = ()
    output: Annotated[str | None, option("Write the samples that got worse.", path="write")] = None

    @property
    def models(self) -> list[Any]:
        return [self.a, *(self.b if isinstance(self.b, list) else [self.b])]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.models) < 2:
            raise InputError("b is an empty list; expected at least one candidate.")
        limits.check(len(self.models), limits.MODELS, "models", "compare")
        if self.metric and not self.fail_if_worse:
            raise InputError("--metric checks nothing by itself: add --fail-if-worse.")
        # The least p-value of random swaps is 1 / (resamples + 1).
        needed = int(round(1 / (1 - self.confidence_level), 6))
        if self.fail_if_worse and self.resamples < needed:
            raise InputError(
                f"With --resamples {self.resamples}, no loss could be significant in a permutation test at "
                f"--confidence-level {self.confidence_level}. Take at least {needed} resamples."
            )
        if self.output is not None:
            from evalcli.formats.writers.tables import check_ending

            if check_ending(self.output) == ".npy":
                raise InputError(f"--output {self.output}: a comparison writes a table, such as a .csv file.")
