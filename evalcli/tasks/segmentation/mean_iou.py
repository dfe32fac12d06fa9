"""Intersection over union of masks, from the counts of each image's pixels."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from evalcli.columns import Columns, take, to_rows
from evalcli.errors import InputError
from evalcli.kernels.backend import Confusion
from evalcli.kernels.digest import digest_unordered
from evalcli.kernels.numpy.confusion import joined, tally
from evalcli.pictures import Picture
from evalcli.ragged import Array, Ragged
from evalcli.result import Headline, Result, Scale
from evalcli.samples import MaskPair, Masks, Output, Spec
from evalcli.settings.mean_iou import MeanIouSettings
from evalcli.state import Counts, Keyed, Lowest, State, Tally, Total
from evalcli.stats.counts import defined, mean_where, nullable, ratio, weighted_sums
from evalcli.tasks.confusions import most_confused, renumbering
from evalcli.tasks.segmentation import doubts, sweep
from evalcli.tasks.segmentation.counts import dice, distinct, iou, per_image
from evalcli.tasks.segmentation.structures import Structures
from evalcli.tasks.task import MISTAKES, SHARE, Statistic, Task

if TYPE_CHECKING:
    from evalcli.tasks.segmentation.cases import Cases

WORST = 20
DISTANCE = Scale(high=None, lower_is_better=True)
_SUMMARY = ("class", "counts", "miou", "structure", "figures", "banded", "band_counts")


class MeanIou(Task):
    name = "mean-iou"
    Settings = MeanIouSettings
    sample = "images"
    scales = (
        dict.fromkeys(("*iou*", "*accuracy", "*dice"), SHARE)
        | dict.fromkeys(("wrong", "one_side_empty"), MISTAKES)
        | dict.fromkeys(("hd95", "assd"), DISTANCE)
    )

    @property
    def budget(self) -> int:
        """Within the usual one, volumes would leave all cores but one idle."""
        return super().budget * (4 if self.spec.settings.get("volumes") else 1)

    def observe(self, batch: Masks) -> Columns:
        settings, thresholds = self.spec.settings, self.spec.facts.get("thresholds")
        parts: list[Confusion] = []
        surfaces: list[Any] = []
        bands: list[Any] = []
        levels: list[Confusion] = []
        for pair in batch.pairs():
            cells = self._cells(batch, pair)
            placed = cells._replace(
                image=cells.image + (pair.first or 0), label=pair.labels.classes(cells.label)
            )
            parts.append(placed._replace(prediction=pair.predictions.classes(cells.prediction)))
            if pair.first is None and len(parts) > 1:  # slabs of one image, which may be very many
                parts = [tally(joined(parts))]
            if thresholds:
                levels.append(placed)
            if settings.get("surface") or settings.get("boundary"):
                self._measure(pair, cells, surfaces, bands)
        cells = joined(parts)
        samples = {"id": batch.ids, **per_image(cells, len(batch), settings["num_classes"])}
        samples |= (
            {"levels": sweep.count_levels(joined(levels), len(batch), thresholds)} if thresholds else {}
        )
        if settings["preset"] == "binary":
            samples["foreground_iou"] = _of_foreground(samples["class"], samples["counts"])
        if cases := _cases(self.spec):
            samples |= cases.columns(cells, samples, surfaces)
        if bands:
            from evalcli.tasks.segmentation import boundaries

            samples |= boundaries.columns(bands)
        return samples

    def _cells(self, batch: Masks, pair: MaskPair) -> Confusion:
        """Of the values as they are stored."""
        usual, void = batch.usual_values, self.spec.settings["ignore_index"]
        return self.backend.confusion(pair.labels.values, pair.predictions.values, usual, void)

    def _measure(self, pair: MaskPair, cells: Confusion, surfaces: list[Any], bands: list[Any]) -> None:
        from evalcli.tasks.segmentation.boundaries import count_bands
        from evalcli.tasks.segmentation.maps import class_maps
        from evalcli.tasks.segmentation.surfaces import measure

        settings, structures = self.spec.settings, Structures.of(self.spec)
        for maps in class_maps(pair, cells, structures.classes):
            if settings.get("surface"):
                surfaces.append(measure(maps, structures, pair.spacing, settings["surface_tolerance"] or 0))
            if settings.get("boundary"):
                bands.append(count_bands(maps, structures))

    def tally(self, samples: Columns) -> State:
        scored, lead = np.flatnonzero(~np.isnan(samples["miou"])), _headline(self.spec).metric
        pairs, places = distinct(samples["pairs"].values)
        ranked = {name: samples[name] for name in (lead, "id", "miou")}
        tallies: dict[str, Tally] = {
            "classes": Keyed(samples["class"].values, samples["counts"].values),
            "pairs": Keyed(pairs, np.bincount(places, samples["pair_counts"].values, len(pairs))),
            "images": Total(len(samples["miou"])),
            "scored_images": Total(len(scored)),
            "ignored": Total(int(samples["ignored"].sum())),
            "image_miou": Total.of_floats(samples["miou"][scored]),
            "worst": Lowest(take(ranked, np.flatnonzero(~np.isnan(samples[lead]))), WORST),
        }
        if "levels" in samples:
            tallies["levels"] = Counts(samples["levels"].sum(axis=0))
        if "banded" in samples:
            tallies["bands"] = Keyed(samples["banded"].values, samples["band_counts"].values)
        return State(tallies | (cases.tally(samples) if (cases := _cases(self.spec)) else {}))

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        structures, cases = Structures.of(spec), _cases(spec)
        classes, name = structures.classes, structures.name
        counts = _dense(state, "structures" if cases else "classes", structures.size)
        correct, predicted, true = counts.T
        shares = {"iou": iou(*counts.T), "accuracy": ratio(correct, true), "dice": dice(*counts.T)}
        columns = {key: nullable(each) for key, each in shares.items()}
        columns |= {"correct": correct, "wrong": predicted + true - 2 * correct, "support": true}
        keys, confused = state.keyed("pairs")
        cells = keys // classes, keys % classes, confused
        metrics = defined(_metrics(list(counts[:classes].T), np.arange(classes), spec))
        pixels, ignored = int(true[:classes].sum()), state.total("ignored")
        result = Result(
            metrics=metrics | {"per_image_miou": state.mean("image_miou", state.total("scored_images"))},
            counts={"images": state.total("images"), "pixels": pixels, "ignored": ignored},
            tables={
                "confusions": most_confused(*cells, name),
                "worst_images": [{"id": row["id"]} | row for row in to_rows(state.rows("worst"))],
            },
            headline=_headline(spec),
        )
        if cases:
            columns = cases.report(state, result) | columns
        if spec.settings.get("boundary"):
            from evalcli.tasks.segmentation import boundaries

            bands = list(_dense(state, "bands", structures.size).T)
            columns["boundary_iou"] = nullable(iou(*bands))
            result.metrics |= defined(boundaries.mean_iou(bands, np.arange(structures.size) < classes))
        if thresholds := spec.facts.get("thresholds"):
            levels = state.counts("levels", (2, len(thresholds) + 2))
            result.tables["sweep"] = sweep.table(levels, thresholds)
            result.doubt(*doubts.about_scores(spec, levels.sum(axis=0)))
        rows = enumerate(to_rows(columns))
        result.per_class = [
            {"id": structures.id(number), "name": name(number), **row} for number, row in rows
        ]
        result.doubt(*doubts.about_ids(spec, counts[:classes], ignored, renumbering(*cells, name, "pixels")))
        return result

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if not state.total("scored_images"):
            raise InputError(
                "There is nothing to score: the input has no pixels, or every label is ignored. "
                f"See --ignore-index and {'--label-ids' if spec.settings['label_ids'] else '--label-map'}."
            )

    def outputs(self, settings: MeanIouSettings) -> list[Output]:
        path = settings.output
        return [Output(path, _bare if path.lower().endswith(".npy") else self._rows)] if path else []

    def _rows(self, batch: Masks, samples: Columns) -> Columns:
        if cases := _cases(self.spec):
            return cases.rows(samples)
        counts = samples["counts"]
        pixels = counts.sums(counts.values[:, 2])
        figures = {"miou": samples["miou"], "pixel_accuracy": ratio(counts.sums(counts.values[:, 0]), pixels)}
        rows = {"id": samples["id"], **figures, "pixels": pixels, "ignored": samples["ignored"]}
        if (share := samples.get("foreground_iou")) is not None:
            rows |= {"foreground_iou": share, "foreground_dice": 2 * share / (1 + share)}
        return rows

    def picture(self, batch: Masks, result: Result) -> Picture | None:
        from evalcli.tasks.segmentation.maps import class_maps
        from evalcli.tasks.segmentation.pictures import layers

        structures = Structures.of(self.spec)
        pairs = takewhile(lambda pair: len(pair.shape) in (2, 3), batch.pairs())
        parts = (next(class_maps(pair, self._cells(batch, pair), structures.classes)) for pair in pairs)
        found = layers(parts, structures)
        return Picture([], None, found.size, relative=False, layers=found) if found else None

    def label_digests(self, batch: Masks, samples: Columns) -> Array:
        true = samples["counts"].values[:, 2]
        present = samples["class"].where(true > 0)
        return digest_unordered(present, [present.values, true[true > 0]])

    def summarise(self, samples: Columns) -> Columns:
        return {name: samples[name] for name in (*_SUMMARY, _headline(self.spec).metric) if name in samples}

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        means, (ids, pooled) = summaries["miou"], _pooled(summaries["class"], summaries["counts"])
        cases = _cases(spec) if "structure" in summaries else None
        of_cases = cases.statistic(summaries) if cases else None
        bands = _pooled(summaries["banded"], summaries["band_counts"]) if "banded" in summaries else None

        def metrics(weights: Array) -> dict[str, Array]:
            found = _metrics([sums(weights) for sums in pooled], ids, spec)
            found["per_image_miou"] = ratio(weights @ np.nan_to_num(means), weights @ ~np.isnan(means))
            if bands:
                from evalcli.tasks.segmentation import boundaries

                is_class = bands[0] < spec.settings["num_classes"]
                found |= boundaries.mean_iou([sums(weights) for sums in bands[1]], is_class)
            return found | (of_cases(weights) if of_cases else {})

        return metrics

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        """An image with no foreground on either side is faultless."""
        lead = _headline(spec).metric
        return np.asarray(summaries[lead] if lead == "miou" else np.nan_to_num(summaries[lead], nan=1))


def _headline(spec: Spec) -> Headline:
    if spec.settings.get("volumes") or spec.settings.get("region"):
        return Headline("case_dice", "case_dice")
    return Headline("foreground_iou" if spec.settings["preset"] == "binary" else "miou", "iou")


def _cases(spec: Spec) -> "Cases | None":
    if not any(map(spec.settings.get, ("volumes", "region", "surface"))):
        return None
    from evalcli.tasks.segmentation.cases import Cases

    return Cases(spec)


def _dense(state: State, name: str, size: int) -> Array:
    """(size, 3) correct, predicted and true pixels."""
    counts, (present, sums) = np.zeros((size, 3), np.int64), state.keyed(name, 3)
    counts[present] = sums
    return counts


def _pooled(numbers: Ragged, counts: Ragged) -> tuple[Array, list[Any]]:
    """The numbers that occur, and for each kind of count a function from weights to its sums."""
    (ids, cell), image = np.unique(numbers.values, return_inverse=True), numbers.owners()
    return ids, [weighted_sums(image, cell, each, len(ids)) for each in counts.values.T]


def _of_foreground(classes: Ragged, counts: Ragged) -> Array:
    return iou(*(counts.sums(each * (classes.values == 1)) for each in counts.values.T))


def _bare(batch: Masks, samples: Columns) -> Columns:
    return {"miou": samples["miou"]}


def _metrics(counts: Sequence[Array], ids: Array, spec: Spec) -> dict[str, Array]:
    """From correct, predicted and true pixels of the classes `ids`, which lie along the last axis."""
    correct, predicted, true = counts
    shares, present, pixels = iou(*counts), predicted + true > 0, true.sum(-1)
    metrics = {
        "miou": mean_where(shares, present),
        "pixel_accuracy": ratio(correct.sum(-1), pixels),
        "mean_accuracy": mean_where(ratio(correct, true), true > 0),
        "mean_dice": mean_where(dice(*counts), present),
        "fw_iou": ratio((np.nan_to_num(shares) * true).sum(-1), pixels),
        "miou_absent_as_zero": ratio(np.nansum(shares, axis=-1), spec.settings["num_classes"] * (pixels > 0)),
    }
    if spec.settings["preset"] != "binary":
        return metrics
    foreground = [each[..., ids == 1].sum(-1) for each in counts]
    return {"foreground_iou": iou(*foreground), "foreground_dice": dice(*foreground), **metrics}
