from functools import cached_property, partial

import numpy as np

from evalcli.columns import Columns, flat, is_list, map_values, to_host
from evalcli.doubts import Outcome
from evalcli.errors import InputError
from evalcli.kernels.backend import Ranks
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Ragged, Strings
from evalcli.result import Result, Scale
from evalcli.samples import Output, Scores, Spec
from evalcli.settings.accuracy import AccuracySettings
from evalcli.state import State
from evalcli.tasks.accuracy import calibration, figures
from evalcli.tasks.task import MISTAKES, SHARE, Task


class Accuracy(Task):
    name = "accuracy"
    Settings = AccuracySettings
    sample = "rows"
    scales = dict.fromkeys(("top*", "*precision", "*recall", "*f1", "balanced_accuracy"), SHARE) | {
        "ece": Scale(lower_is_better=True),
        "log_loss": MISTAKES,
    }
    report = staticmethod(figures.report)
    statistic = staticmethod(figures.statistic)

    @cached_property
    def names(self) -> Strings | None:
        return Strings.of(self.spec.classes) if self.spec.classes else None

    def observe(self, batch: Scores) -> Columns:
        settings, labels, (ranks, level) = self.spec.settings, batch.labels, self._rank(batch)
        tokens = {"label": labels, "level": level, **ranks._asdict()}
        if "score_type" in settings:
            tokens |= calibration.from_scores(batch.predictions, labels, ranks.top, settings)
        elif "bins" in settings and batch.confidence is not None:
            tokens["confidence"] = calibration.from_confidence(batch.confidence, batch.where)
        if batch.places is not None:
            return {name: batch.places.with_values(column) for name, column in tokens.items()}
        if batch.kind == "scores" and "id" in batch.carried:
            tokens |= {"id": batch.ids, "margin": _margins(batch.predictions, labels, ranks.top)}
        return tokens

    def _rank(self, batch: Scores) -> tuple[Ranks, Array]:
        """The ranks, and flags for the rows whose scores are all equal."""
        scores, labels, settings = batch.predictions, batch.labels, self.spec.settings
        level = np.zeros(len(labels), bool)
        if batch.kind == "ranked":
            found = scores == labels[:, None]
            rank = np.where(found.any(axis=1), found.argmax(axis=1), scores.shape[1])
            return Ranks(rank.astype(np.int32), level, scores[:, 0].astype(np.int32)), level
        if batch.kind == "binary":  # the other class scores the threshold, in the scores' own precision
            scores = to_host(scores if scores.dtype.kind == "f" else scores.astype(np.float64))
            columns = [np.full_like(scores, settings["decision_threshold"]), scores]
            scores = np.hstack(columns if settings.get("positive_class", 1) else columns[::-1])
        ranks = self.backend.rank(scores, labels, settings["ties"])
        if (ranks.rank < 0).any():
            place = batch.where(int(ranks.rank.argmin()))
            raise InputError(f"{place}: a score is NaN; expected a number for every class.")
        tied = np.flatnonzero(ranks.tied)
        if len(tied := tied[(ranks.rank[tied] == 0) | (ranks.top[tied] % max(scores.shape[1] - 1, 1) == 0)]):
            level[tied] = to_host((scores[tied] == scores[tied, :1]).all(axis=1))
        return ranks, level

    def tally(self, samples: Columns) -> State:
        return figures.tally(self.spec, samples)

    @classmethod
    def outcome(cls, result: Result) -> Outcome | None:
        perfect = all(row["correct"] == row["support"] for row in result.per_class)
        return "perfect" if perfect else "poor" if figures.is_chance(result) else None

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if not len(state.keyed("pairs")[0]):
            raise InputError("There is nothing to score: there are no rows, or all are ignored or skipped.")

    def outputs(self, settings: AccuracySettings) -> list[Output]:
        path = settings.output
        return [Output(path, partial(self._verdicts, path.lower().endswith(".npy")))] if path else []

    def _verdicts(self, bare: bool, batch: Scores, samples: Columns) -> Columns:
        tokens = {name: flat(samples[name]) for name in ("label", "top", "rank", "tied")}
        top_k = self.spec.settings["top_k"]
        rows: Columns = {"correct": tokens["rank"] < top_k[0]}
        if bare and batch.places is not None:
            rows["correct"] = rows["correct"].astype(np.int8)  # leaves room for the padding's -1
        if not bare:
            rows = {"label": tokens["label"], "prediction": tokens["top"], **rows}
            rows |= {f"correct_top{k}": tokens["rank"] < k for k in top_k}
            if batch.kind != "ranked":
                rows |= {"rank": tokens["rank"] + 1, "tied": tokens["tied"]}
            if self.names:
                rows |= {f"{side}_name": self.names[rows[side]] for side in ("label", "prediction")}
        if batch.places is not None:
            rows = {name: batch.places.with_values(column) for name, column in rows.items()}
            rows |= {} if bare else {"position": batch.places}
        return rows if bare else {"id": batch.ids, **rows}

    def label_digests(self, batch: Scores, samples: Columns) -> Array:
        labels, keys = samples["label"], batch.class_keys
        return digest(labels if keys is None else map_values(labels, keys))

    @classmethod
    def proportions(cls, result: Result) -> dict[str, tuple[int, int]]:
        top_k = [name for name in result.metrics if name.startswith("top")]
        return {name: (result.counts[f"correct_{name}"], result.counts["total"]) for name in top_k}

    @classmethod
    def hits(cls, spec: Spec, summaries: Columns) -> dict[str, Array]:
        return {f"top{k}": flat(summaries["rank"]) < k for k in spec.settings["top_k"]}

    def summarise(self, samples: Columns) -> Columns:
        needed = ("label", "top", "rank", "confidence", "loss")
        return {name: samples[name] for name in needed if name in samples}

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        ranks: Ragged = summaries["rank"]
        right: Array = flat(ranks) < spec.settings["top_k"][0]
        return ranks.sums(right) / np.maximum(ranks.lengths, 1) if is_list(ranks) else right.astype(float)

    @classmethod
    def pooled(cls, a: tuple[Spec, Columns], b: tuple[Spec, Columns]) -> tuple[Spec, Columns]:
        """Where each model brings its own vocabulary, B's classes take A's ids."""
        if a[0].classes and b[0].classes and a[0].classes != b[0].classes:
            ids = {name: index for index, name in enumerate(dict.fromkeys(a[0].classes + b[0].classes))}
            renumbered = np.array([ids[name] for name in b[0].classes])
            b = b[0], b[1] | {name: map_values(b[1][name], renumbered) for name in ("label", "top")}
        return super().pooled(a, b)

    def answers(self, summaries: Columns) -> Columns:
        if is_list(summaries["label"]):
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
