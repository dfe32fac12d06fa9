"""Figures of each case, averaged as nnU-Net does: over the cases for each class, then over the classes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evalcli.columns import Columns
from evalcli.doubts import doubt
from evalcli.errors import examples
from evalcli.kernels.backend import Confusion
from evalcli.ragged import Array, Strings
from evalcli.result import Doubt, Result
from evalcli.samples import Spec
from evalcli.state import Keyed, State, Tally
from evalcli.stats import fixed_point
from evalcli.stats.counts import defined, mean_where, nullable, ratio, weighted_sums
from evalcli.tasks.segmentation.counts import dice, iou
from evalcli.tasks.segmentation.structures import Structures
from evalcli.tasks.task import Statistic

OVERLAPS, SURFACES = ("case_dice", "case_iou"), ("hd95", "assd", "surface_dice")


class Cases:
    """`structure` lists those that a case has, and `figures` their values in the order of `names`."""

    def __init__(self, spec: Spec) -> None:
        self.structures, settings = Structures.of(spec), spec.settings
        surfaces = SURFACES[: 2 + (settings.get("surface_tolerance") is not None)]
        self.names = (*OVERLAPS, *surfaces) if settings.get("surface") else OVERLAPS

    def columns(
        self, cells: Confusion, images: Columns, surfaces: Sequence[Mapping[int, Sequence[float]]]
    ) -> Columns:
        present, counts = self.structures.counted(cells, images)
        figures = np.full((len(counts.values), len(OVERLAPS + SURFACES)), np.nan)
        figures[:, 0], figures[:, 1] = dice(*counts.values.T), iou(*counts.values.T)
        owners = present.owners()
        for row, place in (
            enumerate(zip(owners.tolist(), present.values.tolist(), strict=True)) if surfaces else ()
        ):
            figures[row, 2:] = surfaces[place[0]].get(place[1], np.nan)
        counted = present.values >= self.structures.averaged.start
        total, count = (
            np.bincount(owners, weights, len(present)) for weights in (figures[:, 0] * counted, counted)
        )
        return {
            "structure": present,
            "structure_counts": counts,
            "figures": present.with_values(figures[:, : len(self.names)]),
            "case_dice": ratio(total, count),
        }

    def tally(self, samples: Columns) -> dict[str, Tally]:
        numbers, figures = samples["structure"].values, samples["figures"].values
        tallies: dict[str, Tally] = {"structures": Keyed(numbers, samples["structure_counts"].values)}
        for name, values in zip(self.names, figures.T, strict=True):
            finite = np.isfinite(values)
            sums = [finite, np.isinf(values), *fixed_point.split(np.where(finite, values, 0))]
            tallies[name] = Keyed(numbers, np.stack(sums, axis=1))
        return tallies

    def report(self, state: State, result: Result) -> Columns:
        """Adds the metrics and any doubt to `result`, and returns the figures of each structure."""
        size, averaged = self.structures.size, np.array(self.structures.averaged, np.int64)
        columns: Columns = {}
        metrics = {}
        for name in self.names:
            numbers, sums = state.keyed(name, 2 + fixed_point.PARTS)
            means, (finite, infinite) = np.full(size, np.nan), np.zeros((2, size), np.int64)
            finite[numbers], infinite[numbers] = sums.T[:2]
            means[numbers] = fixed_point.means(sums[:, 2:], sums[:, 0])
            metrics[name] = _mean(means[averaged])
            columns[name] = nullable(means)
            columns |= {"cases": finite} if name == "case_dice" else {}
            columns |= {"one_side_empty": infinite} if name == "hd95" else {}
        result.metrics = defined(metrics) | result.metrics
        if len(absent := averaged[columns["cases"][averaged] == 0]) and result.counts["images"]:
            which = (
                f"{len(absent):,} of {len(averaged):,} {'regions' if self.structures.regions else 'classes'}"
            )
            names = examples(map(self.structures.name, absent.tolist()))
            result.warnings.append(
                f"{which} occur in no case ({names}), and are left out of the means over cases."
            )
        if "one_side_empty" in columns:
            result.counts["one_side_empty"] = int(columns["one_side_empty"][averaged].sum())
            result.doubt(*self._doubts(averaged[columns["one_side_empty"][averaged] > 0], result))
        return {key: columns[key] for key in (*self.names, "cases", "one_side_empty") if key in columns}

    def _doubts(self, numbers: Array, result: Result) -> Iterator[Doubt]:
        if count := result.counts["one_side_empty"]:
            yield doubt(
                "one-side-empty",
                f"hd95 and assd leave out {count:,} of the cases' masks that are empty on one side, of "
                f"{examples(map(self.structures.name, numbers.tolist()))}. A model can lower both by "
                "predicting nothing, so gate one_side_empty or surface_dice too.",
            )

    def statistic(self, summaries: Columns) -> Statistic:
        counted = summaries["structure"].values >= self.structures.averaged.start
        numbers, cell = np.unique(summaries["structure"].values[counted], return_inverse=True)
        case, sums = summaries["structure"].owners()[counted], {}
        for name, values in zip(self.names, summaries["figures"].values[counted].T, strict=True):
            parts = np.where(np.isfinite(values), values, 0), np.isfinite(values)
            sums[name] = [weighted_sums(case, cell, part, len(numbers)) for part in parts]
        return lambda weights: {
            name: _mean(ratio(total(weights), count(weights))) for name, (total, count) in sums.items()
        }

    def rows(self, samples: Columns) -> Columns:
        """For --output: one for each class and region that a case has, on either side."""
        numbers, places = np.unique(samples["structure"].values, return_inverse=True)
        ids = [self.structures.id(number) for number in numbers.tolist()]
        figures = zip(self.names, samples["figures"].values.T, strict=True)
        return {
            "id": samples["id"][samples["structure"].owners()],
            "class": (Strings.of(map(str, ids)) if self.structures.regions else numbers)[places],
            "name": Strings.of(map(self.structures.name, numbers.tolist()))[places],
            **{name.removeprefix("case_"): np.ascontiguousarray(values) for name, values in figures},
            **dict(
                zip(
                    ("correct", "predicted", "support"),
                    samples["structure_counts"].values.T.copy(),
                    strict=True,
                )
            ),
        }


def _mean(figures: Array) -> Array:
    return mean_where(figures, ~np.isnan(figures))
