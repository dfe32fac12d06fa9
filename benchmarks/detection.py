"""What mean-ap's further answers add to a run, and how VOC's AP grows with the boxes of one huge image."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import Command, cached, installed, print_header, print_row
from jobs.mean_ap import race
from overheads import medians

SCENES = (50_000, 200_000, 800_000)  # objects, and as many detections


def write_scene(count: int, folder: Path) -> None:
    """Cells on a slide, equally dense at any size. One box in a thousand is 30 times as wide."""
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 40 * count**0.5, (count, 2))
    sides = rng.uniform(15, 30, (count, 2)) * np.where(rng.random((count, 1)) < 0.001, 30, 1)
    truth = np.hstack([corners, corners + sides])
    found = truth + rng.uniform(-0.25, 0.25, truth.shape) * np.tile(sides, 2)
    np.save(folder / "truth.npy", truth)
    np.save(folder / "found.npy", np.hstack([found, rng.random((count, 1))])[rng.permutation(count)])


def answers(repeat: int) -> None:
    plain = [installed("evalcli"), *race("json", "bbox", "hotcoco", 1).arguments, "--quiet"]
    with tempfile.TemporaryDirectory() as folder:
        flags: list[Command] = [
            [],
            ["--errors"],
            ["--score-threshold", 0.25, "--at-precision", 0.9, "--at-recall", 0.5],
            ["--output", Path(folder, "verdicts.parquet")],
        ]
        times = medians([[*plain, *each] for each in flags], repeat)
    print_header("Flags", "s", "Added")
    for each, seconds in zip(flags, times, strict=True):
        names = " ".join(word for word in map(str, each) if word.startswith("--"))
        print_row(names or "none", f"{seconds:.2f}", f"{seconds / times[0] - 1:.0%}")


def one_image(repeat: int) -> None:
    folders = [cached(f"voc-scene-{count}", partial(write_scene, count)) for count in SCENES]
    voc = [installed("evalcli"), "mean-ap", "--protocol", "voc", "--quiet"]
    times = medians([[*voc, each / "found.npy", "--labels", each / "truth.npy"] for each in folders], repeat)
    print_header("Boxes a side", "s", "Times the boxes", "Times the time")
    for count, seconds in zip(SCENES, times, strict=True):
        print_row(f"{count:,}", f"{seconds:.2f}", f"{count / SCENES[0]:g}", f"{seconds / times[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=21)
    repeat = parser.parse_args().repeat
    answers(repeat)
    print()
    one_image(repeat)


if __name__ == "__main__":
    main()
