"""A classifier's batch in one form: a checked label and a row of predictions for each row or token."""

import shlex
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from evalcli.columns import Column, as_ragged, flat, is_list, to_host, value_at
from evalcli.doubts import doubt
from evalcli.errors import InputError, shorten
from evalcli.inputs.batch import Batch
from evalcli.inputs.classes import IGNORED, MISSING, ClassSet, class_ids
from evalcli.inputs.classification.layout import Axes, Kind
from evalcli.inputs.shapes import checked_lengths, matrix, scalars, sequences, within
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Ragged, Strings
from evalcli.result import Doubt
from evalcli.samples import Samples, Scores, Where

ROUNDING = 1e-6  # by which a probability may exceed 1


@dataclass(frozen=True)
class ScoreReader:
    kind: Kind
    role: str  # of the predictions' column
    axes: Axes
    classes: ClassSet
    occurring: bool  # the classes are the names that occur
    label_order: Array | None  # the labels' own numbering -> class ids
    ignore: int | None
    skip: bool  # unlabelled rows
    claim: str = ""  # a column of predicted classes beside the scores
    unless_probabilities: str = ""  # the remedy, where the scores must lie from 0 to 1

    def __call__(self, batch: Batch) -> Samples:
        if not len(batch):
            return batch.typed(Samples)
        return self._sequences(batch) if self.axes.sequential else self._rows(batch)

    @cached_property
    def _class_keys(self) -> Array | None:
        return digest(Strings.of(self.classes.names)) if self.occurring and self.classes.names else None

    def _typed(self, batch: Batch, labels: Array, values: Column, where: Where, **more: Any) -> Scores:
        predictions, kind = (
            self._predictions(values, where),
            self.kind if self.kind in ("scores", "binary") else "ranked",
        )
        if self.kind == "pairs" and not self.axes.sequential:
            scores = matrix(batch["scores"], self.axes.width, where, "scores")
            if np.isnan(scores).any():
                raise InputError(f"{where(int(np.isnan(scores).any(1).argmax()))}: a score is NaN.")
            predictions = np.take_along_axis(predictions, np.argsort(-scores, axis=1, kind="stable"), 1)
            more["confidence"] = scores.max(axis=1)
        elif "confidence" in batch:
            more["confidence"] = batch["confidence"].reshape(-1)
        if remedy := self.unless_probabilities:
            own = to_host(predictions)
            if (bad := (own < 0) | (own > 1 + ROUNDING)).any():
                place = f"{where(int(bad.any(axis=1).argmax()))}: {own[bad][0]:.6g}"
                raise InputError(
                    f"{place} is not a probability from 0 to 1. For logits, pass {remedy}.", remedy
                )
        doubts = self._contradicted(batch["own:prediction"], predictions) if self.claim else []
        return batch.typed(
            Scores,
            kind=kind,
            labels=labels,
            predictions=predictions,
            where=where,
            class_keys=self._class_keys,
            doubts=doubts,
            **more,
        )

    def _contradicted(self, claims: Column, scores: Array) -> list[Doubt]:
        """A predicted class that was saved beside the scores should be their best."""
        ids, scores = class_ids(claims, self.classes, str, lenient=True), to_host(scores)
        if not ((scores[np.arange(len(ids)), ids.clip(0)] < scores.max(axis=1)) & (ids >= 0)).any():
            return []
        remedy = f"--column {shlex.quote(f'prediction={self.claim}')}"
        message = f"The scores were used, but column {self.claim!r} is not always their best class."
        return [doubt("own-prediction", f"{message} To score that column, pass {remedy}.", remedy)]

    def _rows(self, batch: Batch) -> Samples:
        labels = self._labels(batch["label"], partial(batch.where, "label"))
        batch, dropped = self._counting(batch, labels), None
        if labels.min() < 0:
            dropped = batch.take(np.flatnonzero(labels < 0)).typed(Samples)
            batch, labels = batch.take(np.flatnonzero(labels >= 0)), labels[labels >= 0]
        if not len(batch):
            return batch.typed(Samples, dropped=dropped)
        return self._typed(batch, labels, batch[self.role], partial(batch.where, self.role), dropped=dropped)

    def _sequences(self, batch: Batch) -> Scores:
        role = self.role
        where, where_label = partial(batch.where, role), partial(batch.where, "label")
        token_axes = self.kind not in ("class", "binary"), bool(self.axes.one_hot)
        predictions, labels = (
            _unwrapped(batch[name], axes) for name, axes in zip((role, "label"), token_axes, strict=True)
        )
        lengths = None
        if "length" in batch:
            lengths = checked_lengths(batch["length"], predictions.lengths, partial(batch.where, "length"))
        predictions = sequences(predictions, where, "predictions", lengths)
        labels = sequences(labels, where_label, "labels", lengths)
        if (unequal := predictions.lengths != labels.lengths).any():
            row = int(unequal.argmax())
            raise InputError(
                f"{where(row)} has {predictions.lengths[row]} predictions but {where_label(row)} has "
                f"{labels.lengths[row]} labels. If one is padded, give --lengths."
            )
        ids = self._labels(labels.values, within(labels, where_label))
        scored = np.flatnonzero(ids >= 0)
        values = predictions.values if len(scored) == len(ids) else predictions.values[scored]
        place = within(predictions, where)
        rows = labels.with_values(ids).where(ids >= 0)
        places = rows.with_values(scored - np.repeat(labels.offsets[:-1], rows.lengths))
        batch = self._counting(batch, ids)
        return self._typed(batch, rows.values, values, lambda index: place(int(scored[index])), places=places)

    def _counting(self, batch: Batch, labels: Array) -> Batch:
        batch = batch.counting("ignored", int(np.count_nonzero(labels == IGNORED)))
        return batch.counting("skipped", int(np.count_nonzero(labels == MISSING))) if self.skip else batch

    def _labels(self, column: Column, where: Where) -> Array:
        order, one_hot = self.label_order, self.axes.one_hot
        if not len(column):
            return np.zeros(0, np.int64)
        values = _hot_places(column, one_hot, where) if one_hot else scalars(column, where, "label")
        if order is not None and not isinstance(values, Strings):
            own = class_ids(values, ClassSet(len(order)), where, ignore=self.ignore, missing_ok=self.skip)
            known = class_ids(order[np.maximum(own, 0)], ClassSet(self.classes.count), where)
            return np.where(own < 0, own, known)
        classes = ClassSet(self.classes.count) if one_hot else self.classes
        return class_ids(values, classes, where, ignore=self.ignore, missing_ok=self.skip)

    def _predictions(self, column: Column, where: Where) -> Array:
        width, kind = self.axes.width, self.kind
        if not len(column):
            return np.zeros((0, width), np.int64)
        values = matrix(column, width, where, "scores" if kind in ("scores", "binary") else "classes")
        if kind in ("scores", "binary"):
            return values  # type: ignore[no-any-return]
        values = values if isinstance(values, Strings) else values.reshape(-1)
        ids = class_ids(values, self.classes, lambda index: where(index // width), "prediction")
        return ids.reshape(-1, width)


def _unwrapped(column: Column, token_axis: bool) -> Ragged:
    """Sequences without an axis of size 1 in front of them, as a batch of one leaves."""
    rows = as_ragged(column)
    depth, inner = 0, rows.values
    while is_list(inner):
        depth, inner = depth + 1, flat(inner)
    depth += 0 if isinstance(inner, Strings) else sum(size != 1 for size in inner.shape[1:])
    return _unwrapped(rows.values, token_axis) if depth > token_axis and (rows.lengths == 1).all() else rows


def _hot_places(column: Column, width: int, where: Where) -> Array:
    """The place of each row's 1; NaN for a row that is null or all zeros, as get_dummies writes a null."""
    places = np.full(len(column), np.nan)
    missing = column.missing if isinstance(column, Ragged) else None
    rows = np.arange(len(column)) if missing is None else np.flatnonzero(~missing)
    if not len(rows):
        return places
    values = to_host(matrix(column[rows], width, lambda index: where(int(rows[index])), "one-hot values"))
    hot = values == 1
    bad = (hot.sum(1) > 1) | ~(hot | (values == 0) | (values != values)).all(1)
    if bad.any():
        index = int(bad.argmax())
        raise InputError(
            f"{where(int(rows[index]))}: the label {shorten(str(value_at(values, index)))} is not one-hot. "
            "Expected one class for each row: soft labels and multi-label rows are not scored."
        )
    places[rows] = np.where(hot.any(1), hot.argmax(1), np.nan)
    return places
