"""The time and memory that --auc adds to accuracy, for each score that it keeps."""

import argparse
from pathlib import Path
from statistics import median

import numpy as np
from harness import Command, cached, installed, measure, print_header, print_row
from jobs.accuracy import logits, one_score

ROWS = 10_000_000
TARGET = 12  # bytes, for one unweighted score a row


def weights() -> Path:
    def write(folder: Path) -> None:
        np.save(folder / "weights.npy", np.random.default_rng(0).lognormal(size=ROWS))

    return cached(f"weights-{ROWS}", write) / "weights.npy"


def by_class(rows: int, classes: int) -> tuple[str, int, Command, bool]:
    scores, labels = logits(rows, classes)
    return f"{rows:,} x {classes:,} logits", rows * classes, [scores, "--labels", labels], False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=5)
    repeat = parser.parse_args().repeat
    inputs: list[tuple[str, int, Command, bool]] = [
        ("one score, half positive", ROWS, [one_score(0.5)], True),
        ("one score, 1% positive", ROWS, [one_score(0.01)], True),
        ("one score, weighted", ROWS, [one_score(0.5), "--weights", weights()], False),
        by_class(5_000_000, 2),
        by_class(50_000, 1000),
    ]
    print_header("Input", "Base s", "Base MiB", "--auc s", "--auc MiB", "Bytes a score", "Target")
    for name, scores, arguments, has_target in inputs:
        base = [installed("evalcli"), "accuracy", *arguments, "--quiet"]
        rounds = [[measure(command) for command in (base, [*base, "--auc"])] for _ in range(repeat)]
        cells, peaks = [], []
        for runs in zip(*rounds, strict=True):
            peaks.append(max(run.peak_mib for run in runs))
            cells += [f"{median(run.seconds for run in runs):.2f}", f"{peaks[-1]:.0f}"]
        added = (peaks[1] - peaks[0]) * 2**20 / scores
        verdict = f"{TARGET} ({'met' if added <= TARGET else 'missed'})" * has_target
        print_row(name, *cells, f"{added:.1f}", verdict)


if __name__ == "__main__":
    main()
