"""The CUDA source of every variant of every kernel. NVRTC compiles each on first use."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

OPTIONS = ("--std=c++17", "--fmad=false")  # no fused multiply-add: every back end must round alike
SPAN = 1024  # boxes to a block

# By NumPy's kind and size: the letter that `with_value` knows, and the C++ type.
_TYPES = {
    "b1": ("?", "Flag"),
    "i1": ("b", "signed char"),
    "u1": ("B", "unsigned char"),
    "i2": ("h", "short"),
    "u2": ("H", "unsigned short"),
    "i4": ("i", "int"),
    "u4": ("I", "unsigned"),
    "i8": ("q", "i64"),
    "u8": ("Q", "u64"),
    "f2": ("e", "Half"),
    "f4": ("f", "float"),
    "f8": ("d", "double"),
}


class Program(NamedTuple):
    file: str
    given: str  # the declarations that the file expects

    @property
    def source(self) -> str:
        return "\n".join([read("ptx.cuh"), read("common.cuh"), self.given, read(self.file)])


@cache
def read(file: str) -> str:
    return Path(__file__).with_name(file).read_text(encoding="utf-8")


def type_name(dtype: np.dtype[Any]) -> str:
    return f"{dtype.kind}{dtype.itemsize}"


def type_code(dtype: np.dtype[Any]) -> int:
    return ord(_TYPES[type_name(dtype)][0])


# By the scores' type.
RANK = {name: Program("rank.cu", f"using Score = {score};") for name, (_, score) in _TYPES.items()}

# By the bytes in a label and in a prediction.
CONFUSION = {
    (a, b): Program(
        "confusion.cu", f"using Label = {_TYPES[f'u{a}'][1]}; using Prediction = {_TYPES[f'u{b}'][1]};"
    )
    for a in (1, 2, 4, 8)
    for b in (1, 2, 4, 8)
}

# By the bytes in a sum, and the sequences in a bundle.
VITERBI = {
    (size, bundle): Program(
        "viterbi.cu", f"using Sum = {_TYPES[f'f{size}'][1]}; constexpr int BUNDLE = {bundle};"
    )
    for size, bundle in [(4, 1), (4, 4), (4, 8), (8, 1), (8, 4)]
}

NMS = Program("nms.cu", f"constexpr int SPAN = {SPAN};")
