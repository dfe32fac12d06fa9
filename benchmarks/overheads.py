"""What gates with their fingerprint, and 1,000 resamples, add to a run."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

from harness import Command, installed, measure, peer, print_header, print_row
from run import all_jobs

JOBS = ("accuracy-npy", "mean-iou-npy", "span-f1", "mean-ap-json-ultrafast")


def medians(commands: list[Command], repeat: int) -> list[float]:
    """The commands take turns, so that a slow spell hits them alike."""
    rounds = [[measure(command).seconds for command in commands] for _ in range(repeat)]
    return [median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=9)
    repeat = parser.parse_args().repeat
    jobs, evalcli = {job.name: job for job in all_jobs()}, installed("evalcli")
    print_header("Job", "No fingerprint s", "Gated s", "Added", "With intervals s", "Added s")
    for name in JOBS:
        arguments = jobs[name].prepare(1).arguments
        with tempfile.TemporaryDirectory() as folder:
            baseline = Path(folder, "main.json")
            measure([evalcli, *arguments, "--json", baseline])
            headline = json.loads(baseline.read_text())["headline"]
            gates = ["--min", f"{headline['per_class']}[*]=0", "--max-drop", f"{headline['metric']}=0"]
            bare, gated, resampled = medians(
                [
                    peer("without_fingerprint", *arguments, "--quiet"),
                    [evalcli, *arguments, "--quiet", *gates, "--baseline", baseline],
                    [evalcli, *arguments, "--quiet", "--confidence-interval"],
                ],
                repeat,
            )
        added = f"{gated / bare - 1:.0%}", f"{resampled - bare:.2f}"
        print_row(name, f"{bare:.3f}", f"{gated:.3f}", added[0], f"{resampled:.2f}", added[1])


if __name__ == "__main__":
    main()
