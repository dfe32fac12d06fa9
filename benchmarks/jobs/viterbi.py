import json
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from harness import Job, Race, cached, installed, peer, repeated


def decode(sequences: int, tokens: int, tags: int, scale: int) -> Race:
    def write(folder: Path) -> None:
        emissions, transitions = workloads.crf(sequences, tokens, tags)
        np.save(folder / "emissions.npy", emissions)
        np.save(folder / "transitions.npy", transitions)

    folder = cached(f"crf-{sequences}x{tokens}x{tags}", write)
    emissions, transitions = folder / "emissions.npy", folder / "transitions.npy"
    return Race(
        ["viterbi", repeated(emissions, scale), "--transitions", transitions],
        peer("hmmlearn_viterbi", emissions, transitions),
        tolerance=1e-6,  # hmmlearn sums in float64
    )


def five_best(sequences: int, tokens: int, tags: int, scale: int) -> Race:
    """Against evalcli's own single path."""
    one = decode(sequences, tokens, tags, scale).arguments
    alone = [installed("evalcli"), *one, "--quiet", "--json", "-"]
    return Race([*one, "--n-best", 5], alone, lambda printed: json.loads(printed)["metrics"])


JOBS = [
    Job("viterbi-9", "hmmlearn", 0.35, partial(decode, 50_000, 128, 9)),
    Job("viterbi-64", "hmmlearn", 0.12, partial(decode, 10_000, 128, 64)),
    Job("viterbi-512", "hmmlearn", 0.025, partial(decode, 500, 128, 512)),
    Job("viterbi-million-tokens", "hmmlearn", None, partial(decode, 1, 1_000_000, 9)),
    Job("viterbi-5-best-9", "one path", 8, partial(five_best, 50_000, 128, 9)),
    Job("viterbi-5-best-64", "one path", 8, partial(five_best, 10_000, 128, 64)),
    Job("viterbi-5-best-512", "one path", 8, partial(five_best, 500, 128, 512)),
]
