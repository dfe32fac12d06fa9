"""Metrics that a training loop feeds a batch at a time. Each gives its function's result for all of them."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Self

from evalcli import kernels
from evalcli.api.jobs import judged, options_of, parse_job
from evalcli.api.keywords import taking
from evalcli.api.options import Option
from evalcli.api.running import Running
from evalcli.api.tensors import on_host, reads_on_card
from evalcli.engine.settings import Analysis, Execution
from evalcli.errors import InputError, nearest
from evalcli.formats.arrays.memory import plain_array
from evalcli.formats.opening import open_table
from evalcli.formats.table import Request
from evalcli.result import Result
from evalcli.settings.detection import MeanApSettings
from evalcli.settings.tagging import SpanF1Settings

if TYPE_CHECKING:
    from evalcli.inputs.boxes.gathering import Gathered

# These go to `update`, with the batch that they belong to.
_OF_A_BATCH = ("weights", "lengths", "token_mask", "scores", "class_ids", "label_lengths")
_OF_FILES = ("ids", "images", "output", "shard", "scheduler", "checkpoint", "split")
_GATHERED_IMAGES = 128


def settings_of(command: str) -> list[Option]:
    left_out = ("labels", *_OF_A_BATCH, *_OF_FILES)
    return [each for name, each in options_of(command).items() if not (each.required or name in left_out)]


def batch_settings_of(command: str) -> list[Option]:
    return [each for name, each in options_of(command).items() if name in _OF_A_BATCH]


class Metric:
    command: ClassVar[str]

    def __init_subclass__(cls, command: str | None = None) -> None:
        if command:
            cls.command = command
            taking(settings_of(command))(cls)

    def __init__(self, **settings: Any) -> None:
        known = [option.name for option in settings_of(self.command)]
        for key in (key for key in settings if key not in known):
            advice = "Give it to update(), with each batch." if key in _OF_A_BATCH else nearest(key, known)
            raise InputError(f"{type(self).__name__} has no setting {key!r}. {advice}")
        self._argument = next(iter(options_of(self.command)))
        self._running = Running(parse_job(self.command, settings | {self._argument: (), "labels": ()}))

    def update(self, predictions: Any, labels: Any = None, **more: Any) -> None:
        """Add a batch, in any form that the function takes in memory. A refused one changes nothing."""
        given = {self._argument: predictions, "labels": labels, **more}
        batch = {name: value for name, value in given.items() if value is not None}
        arrays = {name: array for name, value in batch.items() if (array := plain_array(value)) is not None}
        if len(arrays) == len(batch) and self._running.took(arrays):
            return
        self._check(batch)
        if all(map(_is_empty, batch.values())):
            return
        with (backend := kernels.select(self._running.job[Execution].device)).current():
            # The first batches are kept, and a metric that held a card's memory could not move to another.
            stays = self._running.scored and reads_on_card(self.command, backend)
            self._add(batch if stays else {name: on_host(value) for name, value in batch.items()})

    def compute(self) -> Result:
        """The result of all the batches so far, with its gates applied and its reports written."""
        return judged(self._running.job, self._whole().result)

    def merge(self, other: Self) -> Self:
        """Add the other's samples to this one, and return this one. The other stays as it is."""
        if not isinstance(other, Metric) or other.command != self.command:
            raise InputError(f"{type(self).__name__} cannot be merged with {type(other).__name__}.")
        self._running = self._whole().merged(other._whole())
        return self

    def reset(self) -> None:
        """Forget every batch, and keep the settings."""
        self._running = Running(self._running.job)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self._running) + self._kept_back():,} samples>"

    def _check(self, batch: Mapping[str, Any]) -> None:
        known = [self._argument, "labels", *(option.name for option in batch_settings_of(self.command))]
        for name, value in batch.items():
            if name not in known:
                raise InputError(f"update() has no setting {name!r}. {nearest(name, known[1:])}")
            if isinstance(value, str | os.PathLike):
                raise InputError(
                    f"{name} is a path; update() takes data in memory. For files, use the function."
                )
        if self._argument not in batch:
            raise InputError("update() needs predictions.")

    def _add(self, batch: dict[str, Any]) -> None:
        self._running.add(batch)

    def _kept_back(self) -> int:
        """The samples that `_whole` has yet to add."""
        return 0

    def _whole(self) -> Running:
        """With every batch in it."""
        return self._running


def _is_empty(value: Any) -> bool:
    if isinstance(value, Mapping):
        return bool(value) and all(map(_is_empty, value.values()))
    with suppress(TypeError):  # a scalar, or a sparse matrix
        return len(value) == 0
    return False


def _tables(batch: Mapping[str, Any]) -> dict[str, Any]:
    return {name: open_table(value, Request(name)) for name, value in batch.items()}


class Accuracy(Metric, command="accuracy"):
    """`evalcli.accuracy`, a batch at a time."""

    def _add(self, batch: dict[str, Any]) -> None:
        if getattr(self._running.job.settings[0], "multi_label", False):
            from evalcli.inputs.classification.sets.resolve import as_rows

            batch = {name: as_rows(value) for name, value in batch.items()}
        super()._add(_tables(batch))


class MeanIoU(Metric, command="mean-iou"):
    """`evalcli.mean_iou`, a batch at a time."""

    def _add(self, batch: dict[str, Any]) -> None:
        super()._add(_tables(batch))


class MeanAP(Metric, command="mean-ap"):
    """`evalcli.mean_ap`, a batch of whole images at a time."""

    _gathered: "Gathered | None" = None

    def reset(self) -> None:
        super().reset()
        self._gathered = None

    def _add(self, batch: dict[str, Any]) -> None:
        from evalcli.inputs.boxes.gathering import Gathered, with_shaped_empties

        running, gathered = self._running, self._gathered
        batch = {name: with_shaped_empties(value) for name, value in batch.items()}
        if gathered is None or len(gathered) >= _GATHERED_IMAGES or not gathered.took(batch, running.seen):
            self._whole().add(batch)
            self._gathered = (
                None if running.job[Analysis].by else Gathered(running.job[MeanApSettings], batch)
            )

    def _kept_back(self) -> int:
        return len(self._gathered or ())

    def _whole(self) -> Running:
        if self._gathered:
            self._running.add(self._gathered.images)
        self._gathered = None
        return self._running


class Panoptic(Metric, command="panoptic"):
    """`evalcli.panoptic`, a batch at a time."""


class SpanF1(Metric, command="span-f1"):
    """`evalcli.span_f1`, a batch at a time."""

    _blank = 0  # leading samples that are empty lists, which may be of tags or of entities

    def reset(self) -> None:
        super().reset()
        self._blank = 0

    def _add(self, batch: dict[str, Any]) -> None:
        running = self._running
        if not running.scan and len(batch) == 2 and _are_blank(*batch.values()):
            self._blank += len(batch["predictions"])
            return
        if self._blank:
            (trial := Running(running.job)).add(self._pinned(batch, running))
            self._add_blanks(trial)
        running.add(self._pinned(batch, running))

    def _kept_back(self) -> int:
        return self._blank

    def _whole(self) -> Running:
        self._add_blanks(self._running)
        return self._running

    def _add_blanks(self, like: Running) -> None:
        if self._blank:
            self._running.add(
                self._pinned(dict.fromkeys(("predictions", "labels"), [[]] * self._blank), like)
            )
            self._blank = 0

    def _pinned(self, batch: dict[str, Any], like: Running) -> dict[str, Any]:
        """Documents without any entity do not show that they are no tags."""
        settings = like.job[SpanF1Settings]
        if like.scan:
            are_entities = "match" in like.scan.reading.spec.settings
        else:
            are_entities = not settings.scheme and all(map(_lists_nothing, batch.values()))
        return batch | {"match": settings.match or "offsets"} if are_entities else batch


def _are_blank(*sides: Any) -> bool:
    lists = all(
        isinstance(rows, list) and all(isinstance(row, list) and not row for row in rows) for rows in sides
    )
    return lists and len(set(map(len, sides))) == 1


def _lists_nothing(rows: Any) -> bool:
    def is_blank(row: Any) -> bool:
        values = row.values() if isinstance(row, Mapping) else [row]
        return any(isinstance(value, list | tuple) and not value for value in values)

    return isinstance(rows, list | tuple) and all(map(is_blank, rows))
