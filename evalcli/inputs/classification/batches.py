"""A classifier's batch in one form: a checked label and a row of predictions for each row or token."""

import shlex
from functools import cached_property, partial
from typing import Any

import numpy as np
from msgspec import Struct

from evalcli.columns import Column, as_ragged, to_host, value_at
from evalcli.doubts import doubt
from evalcli.errors import InputError, shorten
from evalcli.inputs.batch import Batch
from evalcli.inputs.classes import ClassSet, class_ids, ids_or_faults
from evalcli.inputs.classification.layout import Layout
from evalcli.inputs.classification.scores import Bounds, by_class, one_of_two, without_nan
from evalcli.inputs.classification.unlabelled import counting, set_aside
from evalcli.inputs.classification.weights import weights_in
from evalcli.inputs.shapes import matrix, scalars
from evalcli.inputs.tokens import Tokens
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Ragged, Strings
from evalcli.result import Doubt
from evalcli.samples import Samples, Scores, Where


class ScoreReader(Struct, frozen=True, dict=True):
    layout: Layout
    classes: ClassSet
    occurring: bool  # the classes are the names that occur
    label_order: Array | None  # the labels' own numbering -> class ids
    ignore: int | None
    skip: bool  # unlabelled rows
    claim: str = ""  # a column of predicted classes beside the scores
    bounds: Bounds | None = None
    positive: int = 1  # of two classes' scores, that which is kept
    logits: bool = False
    to_scores: bool = False  # whether classes with their scores become a score for each class
    threshold: float | None = None  # of one score

    def __call__(self, batch: Batch) -> Samples:
        return self._sequences(batch) if self.layout.sequential else self._rows(batch)

    @property
    def is_simple(self) -> bool:
        """Whether rows of scores and class ids can be wrong only in the ways that `is_sound` looks for."""
        plain = (
            self.layout == Layout("scores", self.layout.role, self.layout.width) and self.label_order is None
        )
        return plain and not (self.bounds or self.classes.numbers_are_names)

    def is_sound(self, batch: Batch) -> bool:
        """At a glance, which may refuse a sound batch but passes no other."""
        scores, labels, width = batch[self.layout.role], batch["label"], self.layout.width
        if (
            len(batch.columns) > 2
            or scores.shape[1:] != (width,)
            or labels.ndim > 1
            or labels.dtype.kind != "i"
        ):
            return False
        return bool(labels.min() >= 0 and labels.max() < width and scores.max() < np.inf)

    @cached_property
    def _class_keys(self) -> Array | None:
        return digest(Strings.of(self.classes.names)) if self.occurring and self.classes.names else None

    def _typed(self, batch: Batch, labels: Array, values: Column, where: Where, **more: Any) -> Scores:
        predictions = self._predictions(values, where)
        kind = "scores" if self.to_scores else self.layout.kind if self.layout.has_scores else "ranked"
        if self.layout.kind == "pairs" and not self.layout.sequential:
            scores = without_nan(matrix(to_host(batch["scores"]), self.layout.width, where, "scores"), where)
            if self.to_scores:
                listed = as_ragged(predictions)
                predictions = by_class(listed, scores.reshape(-1), self.layout.width, where, complete=True)
            else:
                predictions = np.take_along_axis(predictions, np.argsort(-scores, axis=1, kind="stable"), 1)
                more["confidence"] = scores.max(axis=1)
        elif "confidence" in batch:
            more["confidence"] = batch["confidence"].reshape(-1)
        if kind == "binary" and self.layout.width == 2:
            predictions = one_of_two(predictions, self.positive, self.logits, where)
        more["doubts"] = self.bounds.check(predictions, where) if self.bounds else []
        more["doubts"] += self._contradicted(batch["own:prediction"], predictions) if self.claim else []
        more["weights"] = weights_in(batch)
        more["class_keys"] = self._class_keys
        return batch.typed(Scores, kind=kind, labels=labels, predictions=predictions, where=where, **more)

    def _contradicted(self, claims: Column, scores: Array) -> list[Doubt]:
        """A predicted class that was saved beside the scores should be their best."""
        ids, scores = ids_or_faults(to_host(claims), self.classes), to_host(scores)
        if self.threshold is not None:
            scores = np.hstack([np.full(scores.shape, self.threshold), scores][:: 1 if self.positive else -1])
        if not ((scores[np.arange(len(ids)), ids.clip(0)] < scores.max(axis=1)) & (ids >= 0)).any():
            return []
        remedy = f"--column {shlex.quote(f'prediction={self.claim}')}"
        verdict = "best class" if self.threshold is None else f"class at {self.threshold:g}"
        message = f"The scores were used, but column {self.claim!r} is not always their {verdict}."
        return [doubt("own-prediction", f"{message} To score that column, pass {remedy}.", remedy)]

    def _rows(self, batch: Batch) -> Samples:
        labels = self._labels(batch["label"], partial(batch.where, "label"))
        batch, dropped = set_aside(batch, labels, self.skip)
        labels = labels if dropped is None else labels[labels >= 0]
        if not len(batch):
            return batch.typed(Samples, dropped=dropped)
        return self._typed(
            batch, labels, batch[self.layout.role], partial(batch.where, self.layout.role), dropped=dropped
        )

    def _sequences(self, batch: Batch) -> Scores:
        wide = [self.layout.role] * (self.layout.kind not in ("class", "binary") or self.layout.width > 1)
        wide += ["label"] * bool(self.layout.one_hot)
        tokens = Tokens(batch, self.layout.role, None, wide)
        labels, values = tokens.pick("label"), tokens.pick(self.layout.role).values
        ids = self._labels(labels.values, partial(tokens.where, "label"))
        scored, rows = np.flatnonzero(ids >= 0), labels.with_values(ids).where(ids >= 0)
        places = rows.with_values(scored - np.repeat(labels.offsets[:-1], rows.lengths))
        batch, values = counting(batch, ids, self.skip), values if len(scored) == len(ids) else values[scored]
        return self._typed(
            batch, rows.values, values, lambda at: tokens.where(self.layout.role, scored[at]), places=places
        )

    def _labels(self, column: Column, where: Where) -> Array:
        order, one_hot = self.label_order, self.layout.one_hot
        if not len(column):
            return np.zeros(0, np.int64)
        values = _hot_places(column, one_hot, where) if one_hot else scalars(column, where, "label")
        if order is not None and not isinstance(values, Strings):
            own = class_ids(values, ClassSet(len(order)), where, "label", self.ignore, self.skip)
            known = class_ids(order[np.maximum(own, 0)], ClassSet(self.classes.count), where, "label")
            return np.where(own < 0, own, known)
        classes = ClassSet(self.classes.count) if one_hot else self.classes
        return class_ids(values, classes, where, "label", self.ignore, self.skip)

    def _predictions(self, column: Column, where: Where) -> Array:
        width = self.layout.width
        if not len(column):
            return np.zeros((0, width), np.int64)
        values: Array = matrix(column, width, where, "scores" if self.layout.has_scores else "classes")
        if self.layout.has_scores:
            return values
        values = values if isinstance(values, Strings) else values.reshape(-1)
        return class_ids(values, self.classes, lambda at: where(at // width), "prediction").reshape(-1, width)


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
            "Expected one class for each row: soft labels are not scored, and several need --multi-label."
        )
    places[rows] = np.where(hot.any(1), hot.argmax(1), np.nan)
    return places
