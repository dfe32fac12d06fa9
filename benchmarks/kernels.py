"""Time the kernels alone, on one thread, beside other libraries' kernels, and check that they agree."""

import argparse
import sys
import time
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

import numpy as np
import workloads
from harness import print_header, print_row
from workloads import Array

from evalcli.kernels import select
from evalcli.kernels.backend import Backend
from evalcli.kernels.numpy import NumpyBackend


class Contest(NamedTuple):
    size: int  # bytes of input
    ours: Callable[[Backend], Array]
    theirs: Callable[[], Array] | None  # imports its library


def top5(rows: int, classes: int, dtype: str = "float32") -> Contest:
    scores, labels = workloads.logits(rows, classes)
    scores = scores.astype(dtype)

    def theirs() -> Array:
        import torch

        torch.set_num_threads(1)
        values = torch.from_numpy(scores).topk(5).values.numpy()
        return np.asarray(scores[np.arange(rows), labels] >= values[:, -1])

    return Contest(scores.nbytes, lambda backend: backend.rank(scores, labels, "optimistic").rank < 5, theirs)


def confusion(
    make: Callable[..., tuple[Array, Array]], dtype: str = "uint8", classes: int = 19, pixels: int = 1 << 21
) -> Contest:
    masks = np.stack([make(seed, classes) for seed in range(16)], axis=1, dtype=dtype)
    labels, predictions = masks.reshape(2, -1, pixels)

    def ours(backend: Backend) -> Array:
        _, label, prediction, count = backend.confusion(labels, predictions, classes, 255)
        right = (label == prediction) & (label < classes)
        return np.bincount(label[right], count[right], classes)

    def theirs() -> Array:
        from vernier.semantic import Dataset, Evaluator, Predictions

        truth = Dataset.from_arrays(dict(enumerate(labels[:, None])), classes, 255)
        predicted = Predictions.from_arrays(dict(enumerate(predictions[:, None])))
        summary = Evaluator().evaluate(truth, predicted, num_threads=1)
        return np.diagonal(summary.confusion_matrix.counts())

    # vernier takes no int64, and its dense matrix for 21,000 classes is 3.5 GB.
    return Contest(masks.nbytes, ours, theirs if dtype != "int64" and classes < 256 else None)


def viterbi(sequences: int, tokens: int, tags: int) -> Contest:
    emissions, transitions = workloads.crf(sequences, tokens, tags)
    wide, probabilities = emissions.astype(np.float64), np.exp(transitions.astype(np.float64))
    starts, lengths, zeros = np.arange(sequences) * tokens, np.full(sequences, tokens), np.zeros(tags)

    def ours(backend: Backend) -> Array:
        return backend.viterbi(emissions.reshape(-1, tags), starts, lengths, transitions, zeros, zeros).scores

    def theirs() -> Array:
        from hmmlearn import _hmmc

        return np.array([_hmmc.viterbi(np.ones(tags), probabilities, sequence)[0] for sequence in wide])

    return Contest(emissions.nbytes, ours, theirs)


def nms(make: Callable[[int, int], Array], images: int, count: int) -> Contest:
    detections = make(images, count)
    boxes, scores = (
        np.ascontiguousarray(part, np.float64) for part in (detections[..., :4], detections[..., 4])
    )
    flat, offsets = detections.reshape(-1, 5), np.arange(images + 1) * count

    def theirs() -> Array:
        import powerboxes

        suppress = powerboxes.nms if images > 1 else powerboxes.rtree_nms
        return np.concatenate([i * count + suppress(boxes[i], scores[i], 0.5, 0.0) for i in range(images)])

    return Contest(
        flat.nbytes, lambda backend: backend.nms(flat[:, :4], flat[:, 4], None, offsets, 0.5), theirs
    )


# name: the peer, how many times faster to be, and the contest
CASES: dict[str, tuple[str, int | None, Callable[[], Contest]]] = {
    "rank-1000": ("torch.topk", 12, partial(top5, 50_000, 1000)),
    "rank-1000-float16": ("torch.topk", None, partial(top5, 50_000, 1000, "float16")),
    "rank-10": ("torch.topk", None, partial(top5, 2_000_000, 10)),
    "rank-21000": ("torch.topk", None, partial(top5, 2000, 21_000)),
    "confusion": ("vernier", 6, partial(confusion, workloads.street_masks)),
    "confusion-noise": ("vernier", None, partial(confusion, workloads.noise_masks)),
    "confusion-uint16": ("vernier", None, partial(confusion, workloads.street_masks, "uint16")),
    "confusion-int64": ("", None, partial(confusion, workloads.street_masks, "int64")),
    "confusion-21000": ("", None, partial(confusion, workloads.street_masks, "uint16", 21_000)),
    "confusion-tiny-images": ("vernier", None, partial(confusion, workloads.street_masks, pixels=1024)),
    "viterbi-9": ("hmmlearn", 5, partial(viterbi, 10_000, 128, 9)),
    "viterbi-64": ("hmmlearn", 12, partial(viterbi, 1000, 128, 64)),
    "viterbi-512": ("hmmlearn", 30, partial(viterbi, 8, 128, 512)),
    "viterbi-million-tokens": ("hmmlearn", None, partial(viterbi, 1, 1_000_000, 9)),
    "nms-images": ("powerboxes", 10, partial(nms, workloads.clustered_boxes, 1000, 1000)),
    "nms-images-separate": ("powerboxes", None, partial(nms, workloads.separate_boxes, 200, 1000)),
    "nms-scene": ("powerboxes R-tree", None, partial(nms, workloads.clustered_boxes, 1, 200_000)),
    "nms-scene-separate": ("powerboxes R-tree", None, partial(nms, workloads.separate_boxes, 1, 200_000)),
    "nms-scene-equal": ("powerboxes R-tree", None, partial(nms, workloads.equal_boxes, 1, 200_000)),
    "nms-scene-mixed": ("powerboxes R-tree", None, partial(nms, workloads.mixed_boxes, 1, 200_000)),
}


def timed(function: Callable[[], Array], repeat: int) -> tuple[float, Array]:
    """The median CPU seconds of a call after the first, and its answer."""
    answer, seconds = function(), []
    for _ in range(repeat):
        began = time.process_time()
        function()
        seconds.append(time.process_time() - began)
    return float(np.median(seconds)), answer


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="names or patterns (default: all)")
    parser.add_argument("--repeat", type=int, default=5, help="calls of each kernel; the median is reported")
    parser.add_argument("--numpy", action="store_true", help="use the NumPy back end")
    options = parser.parse_args()
    backend = NumpyBackend() if options.numpy else select()

    print_header("Kernel", f"{backend.name} ms", "GB/s", "Peer", "Peer ms", "Times faster", "Target")
    failed = False
    for name, (peer, target, make) in CASES.items():
        if not any(fnmatchcase(name, pattern) for pattern in options.cases or ["*"]):
            continue
        contest = make()
        seconds, answer = timed(partial(contest.ours, backend), options.repeat)
        cells = [name, f"{1e3 * seconds:.1f}", f"{contest.size / seconds / 1e9:.2f}", peer]
        if contest.theirs is None:
            print_row(*cells)
            continue
        try:
            peer_seconds, expected = timed(contest.theirs, options.repeat)
        except ImportError:
            print_row(*cells, "not installed")
            continue
        tolerance = 1e-6 if name.startswith("viterbi") else 0  # hmmlearn sums in float64
        agree = answer.shape == expected.shape and np.allclose(answer, expected, tolerance, 0)
        speed = f"{peer_seconds / seconds:.1f}" if agree else "ANSWERS DIFFER"
        print_row(*cells, f"{1e3 * peer_seconds:.1f}", speed, str(target or ""))
        failed |= not agree
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
