"""One worker against two, as threads and on Dask, and the driver's memory as the files grow in number."""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import workloads
from distributed import LocalCluster
from harness import Failure, cached, installed, measure, print_header, print_row
from run import summary

from evalcli.engine.cluster import LOCAL_OPTIONS

ROWS, CLASSES = 2000, 100  # in each file


def write_files(count: int, folder: Path) -> None:
    """Hard links to one file, so the page cache holds them all."""
    scores, labels = workloads.logits(ROWS, CLASSES)
    table = pa.table({"scores": pa.FixedSizeListArray.from_arrays(scores.ravel(), CLASSES), "label": labels})
    pq.write_table(table, folder / "00000.parquet")
    for index in range(1, count):
        os.link(folder / "00000.parquet", folder / f"{index:05}.parquet")


@contextmanager
def dask(workers: int) -> Iterator[list[str]]:
    """The cluster lives outside the measured process, which is the driver alone."""
    with LocalCluster(n_workers=workers, **LOCAL_OPTIONS) as cluster:
        yield ["--scheduler", cluster.scheduler_address]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=3)
    repeat = parser.parse_args().repeat
    scores, labels = workloads.logits(ROWS, CLASSES)
    correct = int((scores.argmax(axis=1) == labels).sum())
    print_header("Files", "Rows", "Workers", "s", "Rows a second", "Driver MiB")
    for files, workers in ((1000, 2), (10_000, 1), (10_000, 2)):
        folder = cached(f"files-{files}", partial(write_files, files))
        for kind, engine in (("threads", nullcontext(["--workers", workers])), ("Dask", dask(workers))):
            with engine as flags:
                command = [installed("evalcli"), "accuracy", folder, *flags, "--json", "-"]
                runs = [measure(command) for _ in range(repeat)]
            if json.loads(runs[-1].stdout)["counts"]["correct_top1"] != files * correct:
                raise Failure(f"{kind} gave a wrong count")
            seconds, peak = summary(runs)
            figures = f"{seconds:.1f}", f"{files * ROWS / seconds:,.0f}", f"{peak:.0f}"
            print_row(f"{files:,}", f"{files * ROWS:,}", f"{workers}, {kind}", *figures)


if __name__ == "__main__":
    main()
