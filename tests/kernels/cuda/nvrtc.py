"""NVIDIA's run-time compiler from its wheel. It needs no GPU and no driver."""

import ctypes
from functools import cache
from importlib import metadata


@cache
def library():
    """None where the wheel is not installed."""
    try:
        files = {file.name: file.locate() for file in metadata.files("nvidia-cuda-nvrtc")}
    except metadata.PackageNotFoundError:
        return None
    for prefix in ("libnvrtc-builtins.so", "libnvrtc.so"):
        loaded = ctypes.CDLL(next(str(path) for name, path in files.items() if name.startswith(prefix)))
    return loaded


def build(source, options):
    """The compiler's log, and the PTX, which is None if it failed."""
    nvrtc, program = library(), ctypes.c_void_p()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None) == 0
    flags = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    failed = nvrtc.nvrtcCompileProgram(program, len(flags), flags)

    def text(part):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{part}")(program, buffer)
        return buffer.value.decode()

    found = text("ProgramLog"), None if failed else text("PTX")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return found
