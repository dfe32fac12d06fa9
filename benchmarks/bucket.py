"""accuracy on objects in a store, beside the same files on the disk. It uploads them below the given URL."""

import argparse
import json
import shutil
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Failure, cached, installed, measure, print_header, print_row
from jobs.accuracy import logits

from evalcli.formats.writers.atomic import replacing


def inputs(copies: int) -> Path:
    """50,000 x 1,000 logits, so many times over."""
    scores, labels = (np.load(path) for path in logits(50_000, 1000))

    def write(folder: Path) -> None:
        np.save(folder / "scores.npy", np.tile(scores, (copies, 1)))
        np.save(folder / "labels.npy", np.tile(labels, copies))
        table = pa.table({"scores": pa.FixedSizeListArray.from_arrays(scores.ravel(), 1000)})
        pq.write_table(pa.concat_tables([table] * copies), folder / "scores.parquet")

    return cached(f"bucket-{copies}", write)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="such as s3://BUCKET/benchmark")
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    print_header("File", "MB", "Disk s", "Store s", "Ratio", "Disk MiB", "Store MiB")
    for copies in (1, 10):
        places = inputs(copies), f"{arguments.url}/{copies}"
        for path in places[0].iterdir():
            with path.open("rb") as source, replacing(f"{places[1]}/{path.name}") as target:
                shutil.copyfileobj(source, target)
        for name in ("scores.npy", "scores.parquet"):
            commands = [
                [
                    installed("evalcli"),
                    "accuracy",
                    f"{place}/{name}",
                    "--labels",
                    f"{place}/labels.npy",
                    "--json",
                    "-",
                ]
                for place in places
            ]
            disk, store = zip(
                *([measure(each) for each in commands] for _ in range(arguments.repeat)), strict=True
            )
            if json.loads(disk[0].stdout)["counts"] != json.loads(store[0].stdout)["counts"]:
                raise Failure(f"{name} gives other counts in the store.")
            seconds = [median(each.seconds for each in side) for side in (disk, store)]
            figures = [f"{each:.2f}" for each in (*seconds, seconds[1] / seconds[0])]
            peaks = [f"{max(each.peak_mib for each in side):.0f}" for side in (disk, store)]
            print_row(name, f"{(places[0] / name).stat().st_size / 1e6:,.0f}", *figures, *peaks)


if __name__ == "__main__":
    main()
