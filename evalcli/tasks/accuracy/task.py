from functools import partial
from typing import Any

import numpy as np

from evalcli.columns import Columns, flat, is_list, to_host
from evalcli.errors import InputError
from evalcli.inputs.classes import Where, load_class_names
from evalcli.inputs.classification.opening import open_classification
from evalcli.inputs.classification.tokens import Checker
from evalcli.inputs.source import Batch
from evalcli.kernels.backend import Ranks
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Strings
from evalcli.result import Result, Scale
from evalcli.state import State
from evalcli.tasks.accuracy import calibration, figures
from evalcli.tasks.accuracy.settings import AccuracySettings
from evalcli.tasks.task import MISTAKES, SHARE, Output, Spec, Statistic, Task


class Accuracy(Task):
    name = "accuracy"
    Settings = AccuracySettings
    sample = "rows"
    scales = dict.fromkeys(("top*", "*precision", "*recall", "*f1", "balanced_accuracy"), SHARE) | {
        "ece": Scale(lower_is_better=True),
        "log_loss": MISTAKES,
    }

    def __init__(self, settings: AccuracySettings, device: str) -> None:
        super().__init__(settings, device)
        self.source, self.layout = open_classification(
            settings.predictions,
            settings.labels,
            names=load_class_names(settings.classes),
            lengths=settings.lengths,
            overrides=(settings.column, settings.labels_column),
            ranked=settings.ranked,
            binary=settings.decision_threshold is not None,
            confidence=settings.calibration,
            on_duplicate=settings.on_duplicate,
        )
        self.warnings += self.layout.warnings
        self.settings, self.checker = (
            settings,
            Checker(self.layout, settings.ignore_index, settings.on_invalid == "skip"),
        )
        classes = self.layout.classes
        self.names = Strings.of(classes.names) if classes.names else None
        self.spec = Spec(
            self.name, self._resolved(), list(classes.names or ()) or None, {"classes": classes.count}
        )

    def _resolved(self) -> dict[str, Any]:
        settings, layout = self.settings, self.layout
        has_scores = layout.kind in ("scores", "binary")
        most = 2 if layout.kind == "binary" else layout.width
        top_k = sorted(set(settings.top_k or ([1, 5] if most >= 5 + has_scores else [1])))
        if top_k[-1] > most:
            held = f"scores for {most} classes" if has_scores else f"only the best {most} of the classes"
            raise InputError(f"--top-k {top_k[-1]} is too large: {layout.predictions.name} has {held}.")
        resolved: dict[str, Any] = {
            "top_k": top_k,
            "ties": settings.ties,
            "ignore_index": settings.ignore_index,
        }
        resolved |= {"on_invalid": settings.on_invalid, "on_duplicate": settings.on_duplicate}
        if layout.kind == "binary":
            default = 0.0 if settings.score_type == "logits" else 0.5
            resolved["decision_threshold"] = (
                default if settings.decision_threshold is None else settings.decision_threshold
            )
        if settings.calibration:
            resolved["bins"] = settings.bins
        if settings.calibration and has_scores:
            automatic = settings.score_type == "auto"
            resolved["score_type"] = (
                calibration.score_type_of(layout.predictions.head()) if automatic else settings.score_type
            )
        return resolved

    def check(self, batch: Batch) -> Batch:
        return self.checker(batch)

    def observe(self, batch: Batch) -> Columns:
        labels, predictions, where = flat(batch["label"]), flat(batch["prediction"]), self._where(batch)
        ranks = self._rank(predictions, labels, where)
        if (ranks.rank < 0).any():
            raise InputError(
                f"{where(int(ranks.rank.argmin()))}: a score is NaN; expected a number for every class."
            )
        tokens = {"label": labels, **ranks._asdict()}
        if "score_type" in self.spec.settings:
            tokens |= calibration.from_scores(
                predictions, labels, ranks.top, self.spec.settings["score_type"], where
            )
        elif "bins" in self.spec.settings:
            confidence, advice = (
                batch["confidence"].reshape(-1, 1),
                "--calibration needs a confidence in that range.",
            )
            tokens["confidence"] = calibration.checked_probabilities(confidence, where, advice)[:, 0]
        if self.layout.sequential:
            return {name: batch["label"].with_values(column) for name, column in tokens.items()}
        if self.layout.kind == "scores" and "id" in batch:
            tokens |= {"id": batch["id"], "margin": _margins(predictions, labels, ranks.top)}
        return tokens

    def _where(self, batch: Batch) -> Where:
        row = partial(batch.where, self.layout.predictions.role)
        if not self.layout.sequential:
            return row
        places = batch["place"]
        return lambda index: f"{row(places.locate(index)[0])}, position {places.values[index]}"

    def _rank(self, predictions: Array, labels: Array, where: Where) -> Ranks:
        if self.layout.kind == "binary":
            predictions = self._against_threshold(to_host(predictions), where)
        elif self.layout.kind != "scores":
            found = predictions == labels[:, None]
            rank = np.where(found.any(axis=1), found.argmax(axis=1), self.layout.width)
            return Ranks(
                rank.astype(np.int32), np.zeros(len(labels), bool), predictions[:, 0].astype(np.int32)
            )
        return self.backend.rank(predictions, labels, self.settings.ties)

    def _against_threshold(self, scores: Array, where: Where) -> Array:
        """Class 0 scores the threshold, in the scores' own precision."""
        if self.settings.decision_threshold is None and self.settings.score_type != "logits":
            advice = "With one score a row, give --decision-threshold: 0 for logits."
            calibration.checked_probabilities(np.where(scores == scores, scores, 0), where, advice)
        scores = scores if scores.dtype.kind == "f" else scores.astype(np.float64)
        return np.hstack([np.full_like(scores, self.spec.settings["decision_threshold"]), scores])

    def tally(self, samples: Columns) -> State:
        return figures.tally(self.spec, samples)

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        return figures.report(spec, state)

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if not len(state.keyed("pairs")[0]):
            raise InputError(
                "There is nothing to score: the input has no rows, or every label is ignored or skipped."
            )

    def outputs(self) -> list[Output]:
        return [Output(self.settings.output, self._verdicts)] if self.settings.output else []

    def _verdicts(self, batch: Batch, samples: Columns) -> Columns:
        tokens = {name: flat(samples[name]) for name in ("label", "top", "rank", "tied")}
        top_k = self.spec.settings["top_k"]
        rows: Columns = {"correct": tokens["rank"] < top_k[0]}
        bare = str(self.settings.output).lower().endswith(".npy")
        if bare and self.layout.sequential:
            rows["correct"] = rows["correct"].astype(np.int8)  # leaves room for the padding's -1
        if not bare:
            rows = {"label": tokens["label"], "prediction": tokens["top"], **rows}
            rows |= {f"correct_top{k}": tokens["rank"] < k for k in top_k}
            if self.layout.kind in ("scores", "binary"):
                rows |= {"rank": tokens["rank"] + 1, "tied": tokens["tied"]}
            if self.names:
                rows |= {
                    "label_name": self.names[tokens["label"]],
                    "prediction_name": self.names[tokens["top"]],
                }
        if self.layout.sequential:
            rows = {name: batch["place"].with_values(column) for name, column in rows.items()}
            rows |= {} if bare else {"position": batch["place"]}
        return rows if bare else {"id": batch.ids, **rows}

    def label_digests(self, batch: Batch, samples: Columns) -> Array:
        labels = samples["label"]
        if self.layout.open_vocabulary and self.names:  # the ids then depend on what was predicted
            by_name = digest(self.names)[flat(labels)]
            labels = labels.with_values(by_name) if is_list(labels) else by_name
        return digest(labels)

    @classmethod
    def proportions(cls, result: Result) -> dict[str, tuple[int, int]]:
        top_k = [name for name in result.metrics if name.startswith("top")]
        return {name: (result.counts[f"correct_{name}"], result.counts["total"]) for name in top_k}

    @classmethod
    def hits(cls, spec: Spec, summaries: Columns) -> dict[str, Array]:
        return {f"top{k}": flat(summaries["rank"]) < k for k in spec.settings["top_k"]}

    def summarise(self, samples: Columns) -> Columns:
        return {
            name: samples[name] for name in ("label", "top", "rank", "confidence", "loss") if name in samples
        }

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        return figures.statistic(spec, summaries)

    @classmethod
    def merit(cls, spec: Spec, summaries: Columns) -> Array:
        ranks = summaries["rank"]
        right = flat(ranks) < spec.settings["top_k"][0]
        merit: Array = (
            ranks.sums(right) / np.maximum(ranks.lengths, 1) if is_list(ranks) else right.astype(float)
        )
        return merit

    def answers(self, summaries: Columns) -> Columns:
        if self.layout.sequential:
            return {}
        classes = {"label": summaries["label"], "prediction": summaries["top"]}
        return {name: self.names[ids] if self.names else ids for name, ids in classes.items()}


def _margins(scores: Array, labels: Array, top: Array) -> Array:
    """The label's score minus the top class's."""
    rows = np.arange(len(labels))
    own, best = (to_host(scores[rows, classes]).astype(np.float64) for classes in (labels, top))
    with np.errstate(invalid="ignore", over="ignore"):
        margins: Array = np.nan_to_num(own - best)
    return margins
