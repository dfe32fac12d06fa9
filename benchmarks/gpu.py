"""Time the CUDA back end beside the native one and beside torch on the same card, and check that they agree.

Needs CuPy, and torch with CUDA, torchvision and torchmetrics. The files take 8 GB in benchmarks/data.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar
from unittest.mock import patch

import numpy as np
import workloads
from harness import Failure, cached, measure, print_header, print_row
from workloads import Array

from evalcli.errors import EvalError
from evalcli.kernels import select
from evalcli.kernels.backend import Backend
from evalcli.kernels.cuda.card import Call
from evalcli.ragged import Ragged
from evalcli.stream import usable_cores

T = TypeVar("T")
TOKENS = 128


class Contest(NamedTuple):
    arrays: tuple[Array, ...]  # with a row for each sample
    ours: Callable[..., Any]  # a back end, then any rows of the arrays -> the operator's result
    theirs: Callable[..., Any]  # the arrays as tensors -> a tensor
    answer: Callable[[Any], Array]  # our result in the peer's form


def top5(rows: int, dtype: str = "float32") -> Contest:
    def theirs(scores: Any, labels: Any) -> Any:
        return scores.gather(1, labels[:, None])[:, 0] >= scores.topk(5).values[:, -1]

    scores, labels = workloads.logits(rows, 1000)
    return Contest(
        (scores.astype(dtype), labels),
        lambda backend, *arrays: backend.rank(*arrays, "optimistic"),
        theirs,
        lambda found: found.rank < 5,
    )


def confusion(images: int, classes: int = 19, make: Callable[..., Any] = workloads.street_masks) -> Contest:
    def theirs(labels: Any, predictions: Any) -> Any:
        from torchmetrics.functional.classification import multiclass_confusion_matrix

        count = partial(
            multiclass_confusion_matrix, num_classes=classes, ignore_index=255, validate_args=False
        )
        return sum(map(count, predictions.split(16), labels.split(16)))  # it widens every pixel to int64

    def answer(found: Any) -> Array:
        matrix = np.zeros((256, classes), np.int64)
        np.add.at(matrix, (found.label, found.prediction), found.count)
        return matrix[:classes]

    masks = np.stack([make(seed, classes) for seed in range(images)], axis=1).reshape(2, images, -1)
    return Contest(
        tuple(masks), lambda backend, *pair: backend.confusion(*pair, classes, 255), theirs, answer
    )


def viterbi(sequences: int, tags: int) -> Contest:
    emissions, transitions = workloads.crf(sequences, TOKENS, tags)

    def ours(backend: Backend, emissions: Array) -> Any:
        starts, lengths = np.arange(len(emissions)) * TOKENS, np.full(len(emissions), TOKENS)
        return backend.viterbi(
            emissions.reshape(-1, tags), starts, lengths, transitions, *np.zeros((2, tags))
        )

    def theirs(emissions: Any) -> Any:
        import torch

        moves, best, pointers = torch.from_numpy(transitions).to(emissions.device), emissions[:, 0], []
        for t in range(1, TOKENS):
            best, origins = (best[:, :, None] + moves).max(dim=1)
            best = best + emissions[:, t]
            pointers.append(origins)
        path = [best.argmax(dim=1, keepdim=True)]
        for origins in reversed(pointers):
            path.append(origins.gather(1, path[-1]))
        return torch.cat(path[::-1], dim=1)

    return Contest((emissions,), ours, theirs, lambda found: found.paths.values.reshape(-1, TOKENS))


def detections(images: int, count: int) -> Array:
    """Corners on a grid of quarter pixels: torchvision's float32 areas are then exact, as ours are."""
    found = workloads.clustered_boxes(images, count)
    found[..., :4] = np.round(found[..., :4] * 4) / 4
    return found


def nms(images: int, count: int) -> Contest:
    def ours(backend: Backend, boxes: Array, scores: Array) -> Any:
        offsets = np.arange(len(boxes) + 1) * count
        return backend.nms(boxes.reshape(-1, 4), scores.reshape(-1), None, offsets, 0.5)

    def theirs(boxes: Any, scores: Any) -> Any:
        import torch
        from torchvision.ops import nms

        return torch.cat([nms(*image, 0.5) for image in zip(boxes, scores, strict=True)])

    found = detections(images, count)
    return Contest((found[..., :4].copy(), found[..., 4].copy()), ours, theirs, lambda kept: kept % count)


# name: the peer; the target, as a share of copy bandwidth or as times the peer's speed; the contest
KERNELS: dict[str, tuple[str, tuple[str, float] | None, Callable[[Callable[[int], int]], Contest]]] = {
    "rank": ("torch.topk", ("copy", 0.85), lambda n: top5(n(250_000))),
    "rank-float16": ("torch.topk", None, lambda n: top5(n(250_000), "float16")),
    "confusion": ("torchmetrics", ("copy", 0.85), lambda n: confusion(n(250))),
    "confusion-noise": ("torchmetrics", None, lambda n: confusion(n(100), make=workloads.noise_masks)),
    "confusion-150": ("torchmetrics", None, lambda n: confusion(n(100), 150)),
    "viterbi-9": ("torch loop", ("peer", 15), lambda n: viterbi(n(16_384), 9)),
    "viterbi-64": ("torch loop", ("peer", 15), lambda n: viterbi(n(8192), 64)),
    "viterbi-512": ("torch loop", ("peer", 15), lambda n: viterbi(n(2048), 512)),
    "nms-groups": ("torchvision", ("peer", 500), lambda n: nms(n(2000), 1000)),
    "nms-scene": ("torchvision", None, lambda n: nms(1, n(100_000))),  # the peer's memory is quadratic
}


def logit_files(rows: int, folder: Path) -> None:
    for name, array in zip(("input", "labels"), workloads.logits(rows, 1000), strict=True):
        np.save(folder / name, array)


def mask_files(images: int, folder: Path) -> None:
    for side, name in enumerate(("labels", "input")):
        masks = (workloads.street_masks(seed)[side][None] for seed in range(images))
        workloads.save_parts(folder / f"{name}.npy", images, masks)


def crf_files(tags: int, sequences: int, folder: Path) -> None:
    emissions, transitions = workloads.crf(min(sequences, 1000), TOKENS, tags)
    parts = (emissions[: sequences - done] for done in range(0, sequences, len(emissions)))
    workloads.save_parts(folder / "input.npy", sequences, parts)
    np.save(folder / "transitions", transitions)


def box_files(images: int, folder: Path) -> None:
    np.save(folder / "input", detections(images, 1000))


# name: the command, the samples, how many times the native back end's speed to reach, and the files' writer
COMMANDS: dict[str, tuple[str, int, float | None, Callable[[int, Path], None]]] = {
    "file-accuracy": ("accuracy", 50_000, None, logit_files),
    "file-mean-iou": ("mean-iou --num-classes 19", 500, None, mask_files),
    "file-viterbi-9": ("viterbi", 50_000, None, partial(crf_files, 9)),
    "file-viterbi-64": ("viterbi", 10_000, None, partial(crf_files, 64)),
    "file-viterbi-512": ("viterbi", 20_000, 2, partial(crf_files, 512)),
    "file-nms": ("nms", 5000, None, box_files),
}


def verdict(figure: float, target: float) -> str:
    return "met" if figure >= target else "missed"


def flattened(result: Any) -> list[Array]:
    parts = result if isinstance(result, tuple) else [result]
    return [part.values if isinstance(part, Ragged) else part for part in parts]


class Bench:
    def __init__(self, device: str, repeat: int, scale: float) -> None:
        self.device, self.repeat, self.scale = device, repeat, scale
        self.backend: Any = select(device)
        self.native = select("cpu")
        self.cupy = self.backend.card.cupy
        self.backend.card.device.use()
        source, copy = (self.cupy.zeros(self.size(1 << 30), np.uint8) for _ in range(2))
        seconds, _ = self.timed(lambda: copy.data.copy_from_device_async(source.data, source.nbytes))
        self.copy_rate = 2 * source.nbytes / seconds  # each byte is read and written

    def size(self, usual: int) -> int:
        return math.ceil(usual * self.scale)

    def timed(self, function: Callable[[], T]) -> tuple[float, T]:
        """The median seconds of a call after the first, until the card is idle, and its result."""
        seconds = []
        for _ in range(1 + self.repeat):
            began = time.perf_counter()
            result = function()
            self.backend.card.device.synchronize()
            seconds.append(time.perf_counter() - began)
        return median(seconds[1:]), result

    def in_kernels(self, function: Callable[[], object]) -> float:
        """The median seconds between events on either side of each launch, summed over a call."""
        cuda, launch = self.cupy.cuda, Call.launch
        calls: list[list[tuple[Any, Any]]] = []

        def between_events(*args: Any, **keywords: Any) -> None:
            before, after = cuda.Event(), cuda.Event()
            before.record()
            launch(*args, **keywords)
            after.record()
            calls[-1].append((before, after))

        with patch.object(Call, "launch", between_events):
            for _ in range(self.repeat):
                calls.append([])
                function()
        return float(median(sum(cuda.get_elapsed_time(*pair) for pair in call) for call in calls)) / 1e3

    def on_all_cores(self, contest: Contest) -> float:
        pieces = min(4 * usable_cores(), len(contest.arrays[0]))
        shares = [np.array_split(array, pieces) for array in contest.arrays]
        with ThreadPoolExecutor(usable_cores()) as threads:
            return self.timed(lambda: list(threads.map(partial(contest.ours, self.native), *shares)))[0]

    def kernel(self, name: str) -> list[str]:
        import torch

        peer, target, make = KERNELS[name]
        contest = make(self.size)
        resident = [self.cupy.asarray(array) for array in contest.arrays]
        ours = partial(contest.ours, self.backend, *resident)
        whole, found = self.timed(ours)
        alone = self.in_kernels(ours)
        theirs, expected = self.timed(partial(contest.theirs, *map(torch.from_dlpack, resident)))
        if not np.array_equal(contest.answer(found), expected.cpu().numpy()):
            raise Failure(f"the answer differs from {peer}'s")
        if not all(
            map(np.array_equal, flattened(found), flattened(contest.ours(self.native, *contest.arrays)))
        ):
            raise Failure("the answer differs from the CPU's")
        torch.cuda.empty_cache()

        share = sum(array.nbytes for array in contest.arrays) / alone / self.copy_rate
        goal = ""
        if target:
            kind, least = target
            figure, words = (
                (share, f"{least:.0%} of copy") if kind == "copy" else (theirs / alone, f"{least}x")
            )
            goal = f"{words} ({verdict(figure, least)})"
        times = [f"{1e3 * seconds:.2f}" for seconds in (alone, whole, self.on_all_cores(contest), theirs)]
        return [*times, peer, f"{share:.0%}", f"{theirs / alone:.1f}", f"{theirs / whole:.1f}", goal]

    def command(self, name: str) -> list[str]:
        words, usual, target, write = COMMANDS[name]
        samples = self.size(usual)
        folder = cached(f"gpu-{name}-{samples}", partial(write, samples))
        command = [sys.executable, "-m", "evalcli", *words.split(), str(folder / "input.npy")]
        command += [f"--{path.stem}={path}" for path in folder.iterdir() if path.stem != "input"]
        seconds, results = [], []
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "result.json")
            for device, backend in [(self.device, self.backend), ("cpu", self.native)]:
                # The first run fills the page cache and CuPy's kernel cache.
                runs = [
                    measure([*command, "--device", device, "--json", output]) for _ in range(1 + self.repeat)
                ]
                seconds.append(median(run.seconds for run in runs[1:]))
                results.append(json.loads(output.read_text()))
                if (used := results[-1].pop("run")["backend"]) != backend.name:
                    raise Failure(f"the back end was {used}, not {backend.name}")
        if results[0] != results[1]:
            raise Failure("the result differs from the CPU's")
        speed = seconds[1] / seconds[0]
        return [
            *(f"{x:.2f}" for x in (*seconds, speed)),
            f"{target}x ({verdict(speed, target)})" if target else "",
        ]


def main() -> int:
    names = [*KERNELS, *COMMANDS]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(names)}.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="names or patterns (default: all)")
    parser.add_argument("--card", type=int, default=0, help="which GPU")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each case; the median is reported")
    parser.add_argument(
        "--scale", type=float, default=1, help="of the usual sizes, for which the targets are set"
    )
    options = parser.parse_args()
    chosen = [name for name in names if any(fnmatchcase(name, pattern) for pattern in options.cases or ["*"])]
    if not chosen or options.repeat < 1 or options.scale <= 0:
        parser.error("expected a case that --help lists, and --repeat and --scale above 0")
    try:
        bench = Bench(f"cuda:{options.card}", options.repeat, options.scale)
    except EvalError as error:
        parser.error(str(error))
    if bench.native.name != "native":
        parser.error("the native back end is not built")

    card = bench.cupy.cuda.runtime.getDeviceProperties(options.card)["name"].decode()
    print(f"{card}, copy {bench.copy_rate / 1e9:,.0f} GB/s; {usable_cores()} cores; scale {options.scale:g}")
    times = ["Kernels ms", "Call ms", "Native ms", "Peer ms"]
    tables = [
        (KERNELS, bench.kernel, ["On the card", *times, "Peer", "Of copy", "Kernels x peer", "Call x peer"]),
        (COMMANDS, bench.command, ["From files", "CUDA s", "Native s", "Times faster"]),
    ]
    failed = False
    for cases, run, titles in tables:
        print()
        print_header(*titles, "Target")
        for name in filter(cases.__contains__, chosen):
            try:
                print_row(name, *run(name))
            except (Failure, ImportError) as failure:
                print_row(name, "FAILED")
                print(f"{name}: {failure}", file=sys.stderr)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
