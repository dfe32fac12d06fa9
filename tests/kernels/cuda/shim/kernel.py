"""Builds CUDA source with g++, and launches it within a real card's limits."""

import ctypes
import hashlib
import os
import re
import struct
import subprocess
import threading
from functools import cache
from pathlib import Path

from evalcli.kernels.cuda import programs

HERE = Path(__file__).parent
FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing", "-w"]
ASAN = ["-g", "-fsanitize=address"] if "libasan" in os.environ.get("LD_PRELOAD", "") else []
_one_grid = threading.RLock()


class KernelFault(RuntimeError):
    """What would hang or crash a GPU."""


def _build(folder, source, *flags):
    path = folder / f"{hashlib.sha256(repr((source, FLAGS, flags)).encode()).hexdigest()[:20]}.so"
    if not path.exists():
        unfinished = path.with_suffix(f".{os.getpid()}")
        command = ["g++", *FLAGS, "-o", unfinished, "-x", "c++", "-", "-x", "none", *flags]
        built = subprocess.run(
            command, input=source, text=True, capture_output=True, env={"PATH": os.environ["PATH"]}
        )
        assert not built.returncode, built.stderr
        unfinished.replace(path)
    return path


@cache
def _fibers(folder):
    path = _build(folder, (HERE / "fibers.cpp").read_text(), "-fcf-protection=none")
    run_grid = ctypes.CDLL(path).run_grid
    run_grid.restype = ctypes.c_char_p
    return path, run_grid


@cache
def _library(folder, code):
    exports = re.findall(r"__global__ void (?:__launch_bounds__\(.*\)\s+)?(\w+)\(", code)
    parts = [(HERE / "device.h").read_text(), code.replace(programs.read("ptx.cuh"), "")]
    source = "\n".join([*parts, *(f"EXPORT({name})" for name in exports)])
    return ctypes.CDLL(_build(folder, source, str(_fibers(folder)[0]), "-fsanitize=alignment", *ASAN))


class Kernel:
    def __init__(self, folder, code, name):
        with _one_grid:
            library, self.run_grid = _library(folder, code), _fibers(folder)[1]
        self.entry, signature = library[f"call_{name}"], library[f"signature_{name}"]
        signature.restype = ctypes.c_char_p
        self.signature = signature().decode()
        bounds = re.search(rf"__launch_bounds__\((\d+).*\)\s+{name}\(", code)
        self.most_threads = int(bounds[1]) if bounds else 1024

    def prepare(self, blocks, threads, args, shared):
        """Check a launch, and return the function that runs it. `args` are (letter, value) pairs."""
        assert 0 < blocks < 2**31
        assert threads in range(32, self.most_threads + 1, 32)
        assert shared <= 48 << 10
        assert "".join(letter for letter, _ in args) == self.signature
        words = b"".join(struct.pack("d" if letter == "f" else "q", value) for letter, value in args)

        def run():
            with _one_grid:
                if fault := self.run_grid(self.entry, words, blocks, threads, shared):
                    raise KernelFault(fault.decode())

        return run
