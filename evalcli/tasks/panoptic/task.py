"""Panoptic quality, from each image's matches, mistakes and sum of IoU for each class."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from evalcli.columns import Columns, take, to_rows
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.kernels.digest import digest_unordered
from evalcli.kernels.groups import group, sums
from evalcli.ragged import Array, Ragged
from evalcli.result import Doubt, Headline, Result
from evalcli.samples import Output, Scenes, Spec
from evalcli.settings.panoptic import PanopticSettings
from evalcli.state import Keyed, Lowest, State, Total
from evalcli.stats.counts import defined, mean_where, nullable, ratio, weighted_sums
from evalcli.tasks.confusions import most_confused, renumbering
from evalcli.tasks.panoptic.matching import Matches, match
from evalcli.tasks.task import MISTAKES, SHARE, Statistic, Task

WORST = 20
# A class's counts. An IoU above a half is a whole number of 2**-53, so it is summed exactly, in two parts.
TP, FP, FN, IOU_HIGH, IOU_LOW = range(5)
_HIGH, _LOW = 2.0**-21, 2.0**-53
_TOTALS = ("crowds", "ignored_predictions", "void_pixels", "mismatched_segments", "mismatched_areas")


class Panoptic(Task):
    name = "panoptic"
    Settings = PanopticSettings
    sample = "images"
    poor = 0.1
    scales = dict.fromkeys(("pq*", "sq*", "rq*"), SHARE) | dict.fromkeys(
        ("fp", "fn", "mismatched*"), MISTAKES
    )
    has_gpu_kernels = False

    def observe(self, batch: Scenes) -> Columns:
        truth, found, matches, images = batch.truth, batch.found, match(batch), len(batch)
        columns = _by_class(batch, matches)
        owners, figures = columns["class"].owners(), _qualities(*_unpacked(columns["counts"].values))
        things = np.array(self.spec.facts["isthing"])[columns["class"].values]
        for suffix, kept in (("", things | True), ("_things", things), ("_stuff", ~things)):
            for name in ("pq",) if suffix else figures:
                total = np.bincount(owners[kept], figures[name][kept], images)
                columns[name + suffix] = ratio(total, np.bincount(owners[kept], minlength=images))
        pairs = truth.classes[matches.true] * len(self.spec.facts["ids"]) + found.classes[matches.found]
        odd = (truth.areas != truth.pixels) & (truth.pixels > 0)
        owned = {"crowds": truth.images[truth.crowd], "ignored_predictions": found.images[matches.ignored]}
        columns |= {name: np.bincount(own, minlength=images) for name, own in owned.items()}
        areas = _lists(
            np.stack([truth.ids, truth.areas, truth.pixels], axis=1)[odd], truth.images[odd], images
        )
        return columns | {
            "id": batch.ids,
            "pairs": _lists(pairs, truth.images[matches.true], images),
            "void_pixels": batch.void,
            "mismatched_segments": batch.mismatched,
            "mismatched_areas": areas.lengths,
            "areas": areas,
        }

    def tally(self, samples: Columns) -> State:
        scored, pairs, areas = np.flatnonzero(~np.isnan(samples["pq"])), samples["pairs"], samples["areas"]
        odd = dict(zip(("segment", "area", "pixels"), areas.values.T, strict=True))
        tallies = {
            "classes": Keyed(samples["class"].values, samples["counts"].values),
            "pairs": Keyed(*np.unique(pairs.values, return_counts=True)),
            "images": Total(len(samples["pq"])),
            "worst": Lowest(take({"pq": samples["pq"], "id": samples["id"]}, scored), WORST),
            "first_area": Lowest({"id": samples["id"][areas.owners()], **odd}, 1),
        }
        return State(tallies | {name: Total(int(samples[name].sum())) for name in _TOTALS})

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        ids, things = spec.facts["ids"], np.array(spec.facts["isthing"])
        name = partial(_name, dict(zip(ids, spec.classes or ids, strict=True)))
        counts = np.zeros((len(ids), 5), np.int64)
        present, totals = state.keyed("classes", 5)
        counts[present] = totals
        tp, fp, fn, iou = _unpacked(counts)
        shares = _qualities(tp, fp, fn, iou)
        columns = {key: nullable(each) for key, each in shares.items()}
        columns |= {"tp": tp, "fp": fp, "fn": fn, "support": tp + fn, "isthing": things.astype(int)}
        keys, confused = state.keyed("pairs")
        true, predicted = np.divmod(keys, len(ids))
        cells = np.array(ids)[true], np.array(ids)[predicted], confused
        result = Result(
            metrics=defined(_metrics(shares, things)),
            counts={"images": state.total("images"), "classes": len(present)}
            | {key: int(columns[key].sum()) for key in ("tp", "fp", "fn")}
            | {key: state.total(key) for key in _TOTALS},
            per_class=[
                {"id": id, "name": name(id), **row} for id, row in zip(ids, to_rows(columns), strict=True)
            ],
            tables={
                "confusions": most_confused(*cells, name),
                "worst_images": [{"id": row["id"], "pq": row["pq"]} for row in to_rows(state.rows("worst"))],
            },
            headline=Headline("pq", "pq"),
        )
        result.doubt(*_doubts(spec, state, result, renumbering(*cells, name, "segments")))
        return result

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if not len(state.keyed("classes", 5)[0]):
            raise InputError("There is nothing to score: the labels hold only void and crowds. See --void.")

    def outputs(self, settings: PanopticSettings) -> list[Output]:
        path = settings.output
        return [Output(path, _bare if path.lower().endswith(".npy") else _rows)] if path else []

    def label_digests(self, batch: Scenes, samples: Columns) -> Array:
        truth = batch.truth
        classes = _lists(np.array(self.spec.facts["ids"])[truth.classes], truth.images, len(batch))
        return digest_unordered(classes, [classes.values, truth.pixels, truth.crowd])

    def summarise(self, samples: Columns) -> Columns:
        return {name: samples[name] for name in ("class", "counts", "pq")}

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        present, cell = np.unique(summaries["class"].values, return_inverse=True)
        image, things = summaries["class"].owners(), np.array(spec.facts["isthing"])[present]
        totals = [
            weighted_sums(image, cell, each, len(present)) for each in _unpacked(summaries["counts"].values)
        ]
        return lambda weights: _metrics(_qualities(*(total(weights) for total in totals)), things)

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        return np.asarray(summaries["pq"])


def _name(names: dict[int, object], id: int) -> str:
    return str(names[id])


def _lists(values: Array, owners: Array, images: int) -> Ragged:
    """From values in image order."""
    return Ragged.from_lengths(values, np.bincount(owners, minlength=images))


def _by_class(scenes: Scenes, matches: Matches) -> Columns:
    """`class` lists the classes that have a match or a mistake in each image, and `counts` their counts."""
    sides = (scenes.truth, scenes.found, scenes.truth)
    rows = matches.true[matches.hit], np.flatnonzero(matches.false), np.flatnonzero(matches.missed)
    images = np.concatenate([side.images[own] for side, own in zip(sides, rows, strict=True)])
    classes = np.concatenate([side.classes[own] for side, own in zip(sides, rows, strict=True)])
    counts = np.eye(5, dtype=np.int64)[np.repeat([TP, FP, FN], list(map(len, rows)))]
    high, low = np.divmod(matches.iou[matches.hit], _HIGH)
    counts[: len(high), IOU_HIGH], counts[: len(high), IOU_LOW] = high, low / _LOW
    first, groups = group(images, classes)
    present = _lists(classes[first], images[first], len(scenes))
    return {"class": present, "counts": present.with_values(sums(groups, counts, len(first)))}


def _unpacked(counts: Array) -> tuple[Array, Array, Array, Array]:
    """From (classes, 5): true positives, false positives, false negatives and the sum of IoU."""
    return (
        counts[:, TP],
        counts[:, FP],
        counts[:, FN],
        counts[:, IOU_HIGH] * _HIGH + counts[:, IOU_LOW] * _LOW,
    )


def _qualities(tp: Array, fp: Array, fn: Array, iou: Array) -> dict[str, Array]:
    """Each class's, and NaN for one that has neither a match nor a mistake."""
    weight = tp + (fp + fn) / 2
    return {
        "pq": ratio(iou, weight),
        "sq": np.where(weight > 0, ratio(iou, tp, 0), np.nan),
        "rq": ratio(tp, weight),
    }


def _metrics(qualities: dict[str, Array], things: Array) -> dict[str, Array]:
    """Means over the last axis: the classes."""
    present = ~np.isnan(qualities["pq"])
    groups = {"": present, "_things": present & things, "_stuff": present & ~things}
    return {
        name + suffix: mean_where(values, kept)
        for suffix, kept in groups.items()
        for name, values in qualities.items()
    }


def _bare(batch: Scenes, samples: Columns) -> Columns:
    return {"pq": samples["pq"]}


def _rows(batch: Scenes, samples: Columns) -> Columns:
    counts = samples["counts"]
    columns = {name: samples[name] for name in ("id", "pq", "sq", "rq", "pq_things", "pq_stuff")}
    return columns | {
        name: counts.sums(counts.values[:, at]) for name, at in (("tp", TP), ("fp", FP), ("fn", FN))
    }


def _doubts(spec: Spec, state: State, result: Result, renumbered: str) -> Iterator[Doubt]:
    counts = result.counts
    if renumbered or (result.tables["confusions"] and not counts["tp"]):
        message = renumbered or "Segments overlap their labels, but none has its label's class."
        yield doubt("class-order", f"{message} See --prediction-map.", "--prediction-map OLD=NEW")
    for row in to_rows(state.rows("first_area")):
        message = (
            f"The labels' JSON and PNGs disagree on {counts['mismatched_areas']:,} of the areas: in image "
            f"{row['id']!r}, segment {row['segment']:.0f} has the area {row['area']:,.12g} and "
            f"{row['pixels']:,.0f} pixels. The JSON's were used, as in panopticapi. To go by the pixels, "
            "pass --areas pixels."
        )
        yield doubt("segment-areas", message, "--areas pixels")
    labelled = [row["id"] for row in result.per_class if row["support"]]
    if spec.settings["void"] == "255" and counts["void_pixels"] and labelled == [0]:
        message = (
            "The labels hold only the class 0 and a void 255. If 255 is the object, list it in --things;"
        )
        yield doubt("void-255", f"{message} if it is void, pass --void 255.", "--void 255")
