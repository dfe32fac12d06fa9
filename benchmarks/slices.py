"""What many slices add to each command, at two sizes of input: it should be a sum, and not a product."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import workloads
from harness import Command, cached, installed, print_header, print_row
from overheads import medians
from workloads import Array

SLICES = 2000
Columns = dict[str, Array]


def lists(values: Array) -> pa.Array:
    rows = pa.array(values.reshape(-1))
    for size in values.shape[:0:-1]:
        rows = pa.FixedSizeListArray.from_arrays(rows, size)
    return rows


def scores(rng: np.random.Generator, rows: int) -> Columns:
    return dict(zip(("scores", "label"), workloads.logits(rows, 10), strict=True))


def one_score(rng: np.random.Generator, rows: int) -> Columns:
    return {"score": rng.random(rows), "label": rng.integers(2, size=rows)}


def masks(rng: np.random.Generator, rows: int) -> Columns:
    return {name: rng.integers(5, size=(rows, 16, 16), dtype=np.uint8) for name in ("label", "prediction")}


def tags(rng: np.random.Generator, rows: int) -> Columns:
    names = np.array(["O", "O", "O", "O", "B-PER", "B-LOC"])
    return {name: rng.choice(names, (rows, 10)) for name in ("label", "prediction")}


def emissions(rng: np.random.Generator, rows: int) -> Columns:
    return {"emissions": rng.random((rows, 10, 5), np.float32), "label": rng.integers(5, size=(rows, 10))}


def boxes(rng: np.random.Generator, rows: int) -> Columns:
    found = workloads.clustered_boxes(rows, 10)
    return {"image_id": np.arange(rows), "boxes": found[..., :4], "scores": found[..., 4]}


# The command and its flags, its input, and the smaller number of samples.
CASES: dict[str, tuple[Callable[[np.random.Generator, int], Columns], int]] = {
    "accuracy": (scores, 500_000),
    "accuracy --auc": (one_score, 500_000),
    "mean-iou --num-classes 5": (masks, 20_000),
    "span-f1": (tags, 100_000),
    "viterbi": (emissions, 100_000),
    "nms": (boxes, 20_000),
    "mean-ap --labels FILE": (boxes, 20_000),
}


def write(make: Callable[[np.random.Generator, int], Columns], rows: int, folder: Path) -> None:
    columns = make(rng := np.random.default_rng(0), rows) | {"user": rng.integers(SLICES, size=rows)}
    pq.write_table(pa.table({name: lists(own) for name, own in columns.items()}), folder / "table.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=3, help="runs of each; the median is reported")
    repeat = parser.parse_args().repeat
    print_header("Command", "Samples", "Without, s", f"With {SLICES:,} slices, s")
    for name, (make, fewest) in CASES.items():
        for rows in (fewest, 5 * fewest):
            file = cached(f"sliced-{make.__name__}-{rows}", partial(write, make, rows)) / "table.parquet"
            verb, *flags = (file if word == "FILE" else word for word in name.split())
            command: Command = [installed("evalcli"), verb, file, *flags, "--quiet"]
            seconds = medians([command, [*command, "--by", "user"]], repeat)
            print_row(name, f"{rows:,}", *(f"{own:.2f}" for own in seconds))


if __name__ == "__main__":
    main()
