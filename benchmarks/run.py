"""Time evalcli commands as whole processes beside their peers, and check that the answers agree."""

import argparse
import compileall
import json
import math
import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

from harness import (
    HERE,
    Absent,
    Failure,
    Job,
    Measurement,
    Race,
    installed,
    measure,
    peer,
    print_header,
    print_row,
)


def all_jobs() -> list[Job]:
    modules = sorted((HERE / "jobs").glob("[!_]*.py"))
    return [job for module in modules for job in import_module(f"jobs.{module.stem}").JOBS]


def run_evalcli(
    race: Race, backend: str, environment: Mapping[str, str] = {}
) -> tuple[Measurement, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "result.json")
        command = [installed("evalcli"), *race.arguments, "--quiet", "--json", output]
        measurement = measure(command, {"EVALCLI_NATIVE": "0" if backend == "numpy" else "1", **environment})
        result = json.loads(output.read_text())
    if result["run"]["backend"] != backend:
        raise Failure(f"the back end was {result['run']['backend']}, not {backend}")
    return measurement, result


def check(race: Race, result: dict[str, Any], printed: str) -> None:
    figures, answer = result["counts"] | result["metrics"], race.answer(printed)
    for part in result["slices"]:
        figures |= {f"{key}@{part['column']}:{part['value']}": own for key, own in part["metrics"].items()}
    if not answer:
        raise Failure("the peer gave no figure to compare")
    for key, expected in answer.items():
        if figures.get(key) is None or not math.isclose(figures[key], expected, rel_tol=race.tolerance):
            raise Failure(f"{key} is {figures.get(key)} from evalcli and {expected} from the peer")


def summary(runs: list[Measurement]) -> tuple[float, float]:
    return median(run.seconds for run in runs), max(run.peak_mib for run in runs)


def beside_peer(job: Job, backend: str, repeat: int) -> list[str]:
    """A job with a target is also timed on the AVX2 path, and beside its floor."""
    race, results = job.prepare(1), list[dict[str, Any]]()

    def ours(**environment: str) -> Measurement:
        measurement, result = run_evalcli(race, backend, environment)
        results[:] = [*results[-1:], result]
        return measurement

    ours()  # so that both sides find the files in the page cache
    sides = {"peer": partial(measure, race.peer), "ours": ours}
    if target := job.target if backend == "native" else None:
        floor = peer("read_only", *(word for word in race.arguments if isinstance(word, Path)))
        sides |= {"avx2": partial(ours, EVALCLI_ISA="avx2"), "floor": partial(measure, floor)}
    runs, rng = defaultdict[str, list[Measurement]](list), random.Random(0)
    for _ in range(repeat):
        for side in rng.sample(list(sides), len(sides)):  # what ran just before sways a short job's time
            runs[side].append(sides[side]())
    for result in results:
        check(race, result, runs["peer"][-1].stdout)
    (seconds, peak), (peer_seconds, peer_peak) = summary(runs["ours"]), summary(runs["peer"])
    ratios = [
        f"{summary(runs[side])[0] / peer_seconds:.3f}" if runs[side] else ""
        for side in ("ours", "avx2", "floor")
    ]
    verdict = f"{target:g} ({'met' if seconds <= target * peer_seconds else 'missed'})" if target else ""
    return [
        job.peer,
        f"{seconds:.2f}",
        f"{peer_seconds:.2f}",
        *ratios,
        verdict,
        f"{peak:.0f}",
        f"{peer_peak:.0f}",
    ]


def at_two_sizes(job: Job, backend: str, repeat: int, scale: int) -> list[str]:
    cells = []
    for race in (job.prepare(1), job.prepare(scale)):
        _, result = run_evalcli(race, backend)
        seconds, peak = summary([run_evalcli(race, backend)[0] for _ in range(repeat)])
        unit = max(result["counts"], key=result["counts"].get)
        cells += [f"{result['counts'][unit]:,} {unit}", f"{seconds:.2f}", f"{peak:.0f}"]
    return cells


def main() -> int:
    jobs = all_jobs()
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Jobs: {', '.join(j.name for j in jobs)}.")
    parser.add_argument(
        "jobs", nargs="*", metavar="JOB", help="names, or patterns such as 'nms*' (default: all)"
    )
    parser.add_argument("--repeat", type=int, default=5, help="runs of each command; the median is reported")
    parser.add_argument(
        "--scale", type=int, default=1, help="race no peer, but an input this many times larger"
    )
    parser.add_argument("--numpy", action="store_true", help="use the NumPy back end")
    options = parser.parse_args()
    if min(options.repeat, options.scale) < 1:
        parser.error("--repeat and --scale must be at least 1")
    for pattern in options.jobs:
        if not any(fnmatchcase(job.name, pattern) for job in jobs):
            parser.error(f"no job matches {pattern!r}; --help lists them")

    # As pip does for the peers, and for any install but an editable one.
    compileall.compile_dir(Path(find_spec("evalcli").origin).parent, quiet=1)
    backend, scale = "numpy" if options.numpy else "native", options.scale
    if scale == 1:
        print_header(
            "Job",
            "Peer",
            "evalcli s",
            "Peer s",
            "Ratio",
            "AVX2",
            "Floor",
            "Target",
            "evalcli MiB",
            "Peer MiB",
        )
    else:
        print_header("Job", "Size", "s", "MiB", f"Size x{scale}", f"s x{scale}", f"MiB x{scale}")
    failed = False
    for job in jobs:
        if not any(fnmatchcase(job.name, pattern) for pattern in options.jobs or ["*"]):
            continue
        try:
            if scale == 1:
                print_row(job.name, *beside_peer(job, backend, options.repeat))
            else:
                print_row(job.name, *at_two_sizes(job, backend, options.repeat, scale))
        except Absent as reason:
            print_row(job.name, f"skipped: {reason}")
        except Failure as failure:
            print_row(job.name, "FAILED")
            print(f"{job.name}: {failure}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
