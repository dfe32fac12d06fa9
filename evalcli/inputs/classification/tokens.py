"""A classifier's batch in one form: a checked label and a row of predictions for each row or token."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from evalcli.columns import Column, as_ragged, flat, is_list, to_host, value_at
from evalcli.errors import InputError, shorten
from evalcli.inputs.classes import IGNORED, MISSING, ClassSet, Where, class_ids
from evalcli.inputs.classification.layout import Layout
from evalcli.inputs.shapes import checked_lengths, matrix, scalars, sequences, within
from evalcli.inputs.source import Batch
from evalcli.ragged import Array, Ragged, Strings


@dataclass(frozen=True)
class Checker:
    layout: Layout
    ignore: int | None
    skip: bool  # unlabelled rows

    def __call__(self, batch: Batch) -> Batch:
        """Its `label` column becomes class ids, and `prediction` scores or ranked ids, (tokens, width).

        With sequences both are `Ragged`, and `place` has each token's position.
        """
        return self._sequences(batch) if self.layout.sequential else self._rows(batch)

    def _rows(self, batch: Batch) -> Batch:
        labels = self._labels(batch["label"], partial(batch.where, "label"))
        batch = self._counting(batch.with_columns(label=labels), labels)
        if labels.min() < 0:
            batch = batch.take(np.flatnonzero(labels >= 0))
            if not len(batch):
                return batch
        where = partial(batch.where, self.layout.predictions.role)
        predictions = self._predictions(batch[self.layout.predictions.role], where)
        if self.layout.kind != "pairs":
            return batch.with_columns(prediction=predictions)
        scores = matrix(batch["scores"], self.layout.width, where, "scores")
        if np.isnan(scores).any():
            raise InputError(f"{where(int(np.isnan(scores).any(1).argmax()))}: a score is NaN.")
        order = np.argsort(-scores, axis=1, kind="stable")
        return batch.with_columns(
            prediction=np.take_along_axis(predictions, order, 1), confidence=scores.max(axis=1)
        )

    def _sequences(self, batch: Batch) -> Batch:
        role = self.layout.predictions.role
        where, where_label = partial(batch.where, role), partial(batch.where, "label")
        token_axes = self.layout.kind not in ("class", "binary"), bool(self.layout.one_hot)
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
        return self._counting(batch, ids).with_columns(
            label=rows,
            prediction=rows.with_values(self._predictions(values, lambda index: place(int(scored[index])))),
            place=rows.with_values(scored - np.repeat(labels.offsets[:-1], rows.lengths)),
        )

    def _counting(self, batch: Batch, labels: Array) -> Batch:
        batch = batch.counting("ignored", int(np.count_nonzero(labels == IGNORED)))
        return batch.counting("skipped", int(np.count_nonzero(labels == MISSING))) if self.skip else batch

    def _labels(self, column: Column, where: Where) -> Array:
        layout, order = self.layout, self.layout.label_order
        if not len(column):
            return np.zeros(0, np.int64)
        values = (
            _hot_places(column, layout.one_hot, where) if layout.one_hot else scalars(column, where, "label")
        )
        if order is not None and not isinstance(values, Strings):
            own = class_ids(values, ClassSet(len(order)), where, ignore=self.ignore, missing_ok=self.skip)
            known = class_ids(order[np.maximum(own, 0)], ClassSet(layout.classes.count), where)
            return np.where(own < 0, own, known)
        classes = ClassSet(layout.classes.count) if layout.one_hot else layout.classes
        return class_ids(values, classes, where, ignore=self.ignore, missing_ok=self.skip)

    def _predictions(self, column: Column, where: Where) -> Array:
        width, kind = self.layout.width, self.layout.kind
        if not len(column):
            return np.zeros((0, width), np.int64)
        values = matrix(column, width, where, "scores" if kind in ("scores", "binary") else "classes")
        if kind in ("scores", "binary"):
            return values  # type: ignore[no-any-return]
        values = values if isinstance(values, Strings) else values.reshape(-1)
        ids = class_ids(values, self.layout.classes, lambda index: where(index // width), "prediction")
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
