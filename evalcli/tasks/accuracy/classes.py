"""What is said of classes, for one label a row or several: their figures, and which is the positive."""

import shlex
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evalcli.columns import to_rows
from evalcli.ragged import Array
from evalcli.result import Row
from evalcli.samples import Spec
from evalcli.stats.counts import mean_where, nullable, precision_recall_f1, ratio
from evalcli.tasks.confusions import class_name
from evalcli.tasks.task import CLASS_FIGURES

WORST = 20  # samples that are listed


class Sums(NamedTuple):
    """Rows, or their weights. The last axis is the classes."""

    correct: Array
    predicted: Array
    support: Array

    @property
    def occurring(self) -> Array:
        return np.asarray(self.predicted + self.support > 0)

    def means(self, counted: Array) -> dict[str, Array]:
        figures = precision_recall_f1(*self)
        macro = {f"macro_{name}": mean_where(values, counted) for name, values in figures.items()}
        return macro | {"weighted_f1": ratio((figures["f1"] * self.support).sum(-1), self.support.sum(-1))}

    def asked_for(self, spec: Spec, ids: Array) -> dict[str, Array]:
        """The figures of single classes that a comparison tests."""
        if not spec.facts.get(CLASS_FIGURES):
            return {}
        figures = {
            name: np.where(self.occurring, own, np.nan) for name, own in precision_recall_f1(*self).items()
        }
        figures["recall"] = ratio(self.correct, self.support)
        return asked_for(spec, ids, figures)


def positive_class(spec: Spec) -> int | None:
    """None unless there is one score a row."""
    one_score = "decision_threshold" in spec.settings and "multi_label" not in spec.settings
    return spec.settings.get("positive_class", 1) if one_score else None


def other_class(spec: Spec) -> str:
    """The flag that gives the one score to the other class."""
    other = class_name(spec.classes, 1 - spec.settings.get("positive_class", 1))
    return shlex.join(["--positive-class", other])


def asked_for(spec: Spec, ids: Array, figures: Mapping[str, Array]) -> dict[str, Array]:
    """Those of `figures` (resamples, ids) that the spec's CLASS_FIGURES name."""
    return {
        name: figures[key][:, np.searchsorted(ids, class_id)]
        for name, (key, class_id) in spec.facts.get(CLASS_FIGURES, {}).items()
        if key in figures and class_id in ids
    }


def class_rows(spec: Spec, ids: Array, counts: Sums, weights: Sums | None) -> list[Row]:
    shares = precision_recall_f1(*(weights or counts)).values()
    figures = (nullable(np.where(counts.occurring, own, np.nan)) for own in shares)
    names = {id: class_name(spec.classes, id) for id in set(ids.tolist())}
    cells = zip(*(column.tolist() for column in (ids, *counts, *figures)), strict=True)
    rows = [  # written out, which takes a third of the time: many slices have many rows
        {
            "id": id,
            "name": names[id],
            "support": support,
            "predicted": predicted,
            "correct": correct,
            "precision": precision,
            "recall": recall,
            "f1": f1,
        }
        for id, correct, predicted, support, precision, recall, f1 in cells
    ]
    if weights:
        amounts = {f"{key}_weight": getattr(weights, key) for key in ("support", "predicted", "correct")}
        rows = [row | more for row, more in zip(rows, to_rows(amounts), strict=True)]
    return rows
