from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from evalcli.columns import Columns, is_list, map_values, to_host
from evalcli.doubts import Outcome
from evalcli.errors import InputError
from evalcli.kernels.backend import Ranks
from evalcli.kernels.digest import digest, digest_unordered
from evalcli.ragged import Array, Strings
from evalcli.result import Result, Scale
from evalcli.samples import LabelSets, Output, Scores, Spec
from evalcli.settings.accuracy import AccuracySettings, is_ranked
from evalcli.state import State
from evalcli.tasks.accuracy import single_label
from evalcli.tasks.task import COUNT, MISTAKES, SHARE, Statistic, Task

_SUMMARY = ("label", "top", "rank", "confidence", "loss", "predicted", "correct", "scores", "weight")
_SHARES = ("*top*", "*precision", "*recall", "*specificity", "*f1", "*_accuracy", "*auroc")


class _Figures(Protocol):
    """A module: that for one label a row, or that for several."""

    def tally(self, spec: Spec, samples: Columns) -> State: ...
    def report(self, spec: Spec, state: State) -> Result: ...
    def has_weight(self, state: State) -> bool: ...
    def is_chance(self, result: Result) -> bool: ...
    def proportions(self, spec: Spec, result: Result) -> dict[str, tuple[int, int]]: ...
    def hits(self, spec: Spec, summaries: Columns) -> dict[str, Array]: ...
    def sample_scores(self, spec: Spec, summaries: Columns) -> Array: ...
    def statistic(self, spec: Spec, summaries: Columns) -> Statistic: ...


def _figures(of: Spec | Result) -> _Figures:
    if "multi_label" not in of.settings:
        return single_label
    from evalcli.tasks.accuracy import multi_label

    return multi_label


class Accuracy(Task):
    name = "accuracy"
    Settings = AccuracySettings
    sample = "rows"
    scales = {"correct_*": COUNT, **dict.fromkeys(_SHARES, SHARE)} | {
        **dict.fromkeys(("mcc", "*kappa"), Scale(low=-1.0)),
        **dict.fromkeys(("ece", "hamming_loss"), Scale(lower_is_better=True)),
        "log_loss": MISTAKES,
    }
    by_class_order = ("quadratic_kappa",)
    tested_by_class = ("precision", "recall", "f1", "auroc", "average_precision")

    @cached_property
    def names(self) -> Strings | None:
        return Strings.of(self.spec.classes) if self.spec.classes else None

    def observe(self, batch: Scores | LabelSets) -> Columns:
        weights = {} if batch.weights is None else {"weight": batch.weights}
        if isinstance(batch, LabelSets):
            from evalcli.tasks.accuracy import multi_label

            return multi_label.observe(self.spec, batch) | weights
        settings, labels, (ranks, level) = self.spec.settings, batch.labels, self._rank(batch)
        tokens = {"label": labels, "level": level, **ranks._asdict()}
        if is_ranked(settings):
            tokens["scores"] = _floats(to_host(batch.predictions))
        if "bins" in settings:
            from evalcli.tasks.accuracy import calibration

            tokens |= calibration.observe(batch, ranks.top, settings)
        if batch.places is not None:
            tokens |= {name: np.repeat(own, batch.places.lengths) for name, own in weights.items()}
            return {name: batch.places.with_values(column) for name, column in tokens.items()}
        if batch.kind == "scores" and "id" in batch.carried:
            tokens |= {"id": batch.ids, "margin": _margins(batch.predictions, labels, ranks.top)}
        return tokens | weights

    def _rank(self, batch: Scores) -> tuple[Ranks, Array]:
        """The ranks, and flags for the rows whose scores are all equal."""
        scores, labels, settings = batch.predictions, batch.labels, self.spec.settings
        level, turned = np.zeros(len(labels), bool), settings.get("positive_class") == 0
        if batch.kind == "ranked":
            found = scores == labels[:, None]
            rank = np.where(found.any(axis=1), found.argmax(axis=1), scores.shape[1])
            return Ranks(rank.astype(np.int32), level, scores[:, 0].astype(np.int32)), level
        if batch.kind == "binary":  # the other class comes first, and scores the threshold in that precision
            scores = _floats(to_host(scores))
            with np.errstate(over="ignore"):
                scores = np.hstack([np.full_like(scores, settings["decision_threshold"]), scores])
        ranks = self.backend.rank(scores, 1 - labels if turned else labels, settings["ties"])
        if ranks.rank.min(initial=0) < 0:
            place = batch.where(int(ranks.rank.argmin()))
            raise InputError(f"{place}: a score is NaN; expected a number for every class.")
        if len(tied := ranks.tied.nonzero()[0]):
            tied = tied[(ranks.rank[tied] == 0) | (ranks.top[tied] % max(scores.shape[1] - 1, 1) == 0)]
            level[tied] = to_host((scores[tied] == scores[tied, :1]).all(axis=1))
        return ranks._replace(top=1 - ranks.top) if turned else ranks, level

    def tally(self, samples: Columns) -> State:
        state = _figures(self.spec).tally(self.spec, samples)
        if is_ranked(self.spec.settings):
            from evalcli.tasks.accuracy import ranking

            state.update(ranking.tally(self.spec, samples))
        return state

    def tally_slices(self, samples: Columns, codes: Array, count: int) -> Iterator[State]:
        if not _are_counts(self.spec):  # and no slice lists its worst samples
            unlisted = {name: column for name, column in samples.items() if name != "margin"}
            return super().tally_slices(unlisted, codes, count)
        from evalcli.tasks.accuracy import slices

        return slices.tally(self.spec, samples, codes, count)

    @classmethod
    def report_slices(cls, spec: Spec, states: Sequence[State]) -> Iterator[Result]:
        if not (states and _are_counts(spec)):
            return super().report_slices(spec, states)
        from evalcli.tasks.accuracy import slices

        return slices.report(spec, states)

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        result = _figures(spec).report(spec, state)
        if is_ranked(spec.settings):
            from evalcli.tasks.accuracy import ranking

            ranking.report(result, spec, state)
        return result

    @classmethod
    def outcome(cls, result: Result) -> Outcome | None:
        if (auroc := result.metrics.get("auroc")) is not None:  # which no threshold can spoil
            from evalcli.tasks.accuracy import ranking

            return "perfect" if auroc == 1 else "poor" if ranking.is_chance(result) else None
        perfect = all(row["correct"] == row["support"] == row["predicted"] for row in result.per_class)
        return "perfect" if perfect else "poor" if _figures(result).is_chance(result) else None

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if not (len(state.keyed("pairs")[0]) or state.total("total")):
            raise InputError("There is nothing to score: there are no rows, or all are ignored or skipped.")
        if "weights" in spec.settings and not _figures(spec).has_weight(state):
            raise InputError("There is nothing to score: every row's weight is 0.")

    def outputs(self, settings: AccuracySettings) -> list[Output]:
        if not (path := settings.output):
            return []
        from evalcli.tasks.accuracy import verdicts

        rows = verdicts.of_sets if settings.multi_label else verdicts.of_classes
        return [Output(path, partial(rows, self.spec, self.names, path.lower().endswith(".npy")))]

    def label_digests(self, batch: Scores | LabelSets, samples: Columns) -> Array:
        labels, keys = samples["label"], batch.class_keys
        labels = labels if keys is None else map_values(labels, keys)
        digests = (
            digest_unordered(labels, [labels.values]) if isinstance(batch, LabelSets) else digest(labels)
        )
        if batch.weights is None:
            return digests
        with np.errstate(over="ignore"):  # in the precision that every format keeps
            return digest(digests, batch.weights.astype(np.float32))

    @classmethod
    def proportions(cls, spec: Spec, result: Result) -> dict[str, tuple[int, int]]:
        return {} if "weights" in spec.settings else _figures(spec).proportions(spec, result)

    @classmethod
    def hits(cls, spec: Spec, summaries: Columns) -> dict[str, Array]:
        return {} if "weights" in spec.settings else _figures(spec).hits(spec, summaries)

    @classmethod
    def delong_terms(cls, spec: Spec, summaries: Columns) -> dict[str, Array]:
        from evalcli.tasks.accuracy import ranking

        return ranking.error_terms(spec, summaries)

    @classmethod
    def bootstraps(cls, spec: Spec) -> bool:
        return is_ranked(spec.settings) or not spec.settings.keys().isdisjoint(("weights", "multi_label"))

    def is_tallied_whole(self, samples: Columns) -> bool:
        return not (self.bootstraps(self.spec) or "confidence" in samples or is_list(samples["label"]))

    @classmethod
    def to_resample(cls, spec: Spec, state: State, summaries: Columns) -> tuple[Columns, Array | None]:
        return (summaries, None) if cls.bootstraps(spec) else single_label.to_resample(state, summaries)

    def summarise(self, samples: Columns) -> Columns:
        return {name: samples[name] for name in _SUMMARY if name in samples}

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        from evalcli.tasks.accuracy import ranking

        parts = [_figures(spec).statistic(spec, summaries)]
        parts += [ranking.statistic(spec, summaries)] if is_ranked(spec.settings) else []
        return lambda weights: {name: values for part in parts for name, values in part(weights).items()}

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        return _figures(spec).sample_scores(spec, summaries)

    @classmethod
    def pooled(cls, a: tuple[Spec, Columns], b: tuple[Spec, Columns]) -> tuple[Spec, Columns]:
        """Where each model brings its own vocabulary, B's classes take A's ids."""
        from evalcli.tasks.accuracy import multi_label, ranking

        (spec, ours), theirs, count = a, dict(b[1]), max(own.facts["classes"] or 0 for own, _ in (a, b))
        renumbered = np.arange(count)
        if spec.classes and b[0].classes and spec.classes != b[0].classes:
            ids = {name: index for index, name in enumerate(dict.fromkeys(spec.classes + b[0].classes))}
            renumbered, count = np.array([ids[name] for name in b[0].classes]), len(ids)
            theirs |= {
                name: map_values(theirs[name], renumbered)
                for name in {"top", *multi_label.SETS} & theirs.keys()
            }
        if "scores" in ours:
            first, second = ranking.mixable(ours["scores"], theirs["scores"], renumbered, count)
            ours, theirs = ours | {"scores": first}, theirs | {"scores": second}
        return super().pooled((replace(spec, facts=spec.facts | {"classes": count}), ours), (b[0], theirs))

    def answers(self, summaries: Columns) -> Columns:
        if "predicted" not in summaries and is_list(summaries["label"]):
            return {}
        classes = {
            "label": summaries["label"],
            "prediction": summaries.get("top", summaries.get("predicted")),
        }
        return {name: map_values(ids, self.names) if self.names else ids for name, ids in classes.items()}


def _are_counts(spec: Spec) -> bool:
    """Whether all the figures come from counts of ranks and of confusions."""
    return not Accuracy.bootstraps(spec) and "bins" not in spec.settings


def _floats(scores: Array) -> Array:
    return scores if scores.dtype.kind == "f" else scores.astype(np.float64)


def _margins(scores: Array, labels: Array, top: Array) -> Array:
    """The label's score minus the top class's."""
    rows = np.arange(len(labels))
    own, best = (to_host(scores[rows, classes]).astype(np.float64) for classes in (labels, top))
    with np.errstate(invalid="ignore", over="ignore"):
        margins: Array = np.nan_to_num(own - best)
    return margins
