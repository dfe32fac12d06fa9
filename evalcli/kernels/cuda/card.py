"""One GPU, shared by the engine's threads: its streams, its memory, and launches."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import clear_frames
from typing import Any, TypeAlias, TypeVar

import numpy as np

from evalcli.errors import InputError, ResourceError
from evalcli.kernels.cuda.programs import OPTIONS, Program, type_code
from evalcli.ragged import Array

DeviceArray: TypeAlias = Any  # a cupy.ndarray
T = TypeVar("T")

_OUT_OF_MEMORY = 2  # the status, in the runtime and in the driver
_PINNED = 1  # cudaMemoryTypeHost
_ALIGNMENT = 16  # of vector loads


class Card:
    def __init__(self, cupy: Any, index: int) -> None:
        self.cupy = cupy
        self.device = cupy.cuda.Device(index)
        self.name = f"cuda:{index}"
        self._pinned = cupy.cuda.PinnedMemoryPool()
        self._kernels: dict[tuple[Program, str], Any] = {}
        self._compiling = threading.Lock()
        self._entry = threading.Lock()  # held throughout by work that needs the card to itself
        self._finished = threading.Condition()
        self._running = 0
        # CuPy caches memory by stream, so streams outlive the threads that borrow them.
        self._idle_streams: list[Any] = []

    def allocate(self, size: int) -> Array:
        """Pinned bytes, which return to their pool with the last view of them."""
        if size:
            try:
                with self.device:
                    return np.frombuffer(self._pinned.malloc(int(size)), np.uint8, size)
            except self.cupy.cuda.runtime.CUDARuntimeError as error:
                if error.status != _OUT_OF_MEMORY:
                    raise
        return np.empty(size, np.uint8)  # slower to copy from, and no less right

    def kernel(self, program: Program, name: str) -> Any:
        if (program, name) not in self._kernels:
            with self._compiling, self.device:  # CuPy compiles a source once, if one thread asks at a time
                kernel = self.cupy.RawKernel(program.source, name, options=OPTIONS)
                kernel.compile()
                self._kernels[program, name] = kernel
        return self._kernels[program, name]

    def wait_for(self, *arrays: object) -> None:
        """Let whatever writes the caller's device arrays finish. Its stream is unknown on this thread."""
        resident = [array for array in arrays if isinstance(array, self.cupy.ndarray)]
        for array in resident:
            if array.device.id != self.device.id:
                there = f"cuda:{array.device.id}"
                raise InputError(
                    f"An array is on {there}, and the device is {self.name}; pass device={there!r}."
                )
        if resident:
            self.device.synchronize()

    def to_host(self, array: Array | DeviceArray) -> Array:
        return np.asarray(array.get() if isinstance(array, self.cupy.ndarray) else array)

    def in_parts(self, work: Callable[["Call", slice], T], samples: slice, sample: str) -> list[T]:
        """The results of `work` on consecutive parts of the samples, halved until they fit in memory."""
        if found := self._attempt(work, samples, alone=False):
            return found
        if samples.stop - samples.start > 1:
            middle = (samples.start + samples.stop) // 2
            halves = slice(samples.start, middle), slice(middle, samples.stop)
            return [part for half in halves for part in self.in_parts(work, half, sample)]
        if found := self._attempt(work, samples, alone=True):  # other threads may have held the memory
            return found
        raise ResourceError(
            f"{self.name} has too little free memory for one {sample}. Free some, or use --device cpu."
        )

    def _attempt(self, work: Callable[["Call", slice], T], samples: slice, alone: bool) -> list[T]:
        cuda = self.cupy.cuda
        try:
            with self._turn(alone), self.device, self._call() as call:
                return [work(call, samples)]
        except cuda.memory.OutOfMemoryError:
            pass
        except (cuda.runtime.CUDARuntimeError, cuda.driver.CUDADriverError) as error:
            if error.status != _OUT_OF_MEMORY:
                raise
        return []

    @contextmanager
    def _turn(self, alone: bool) -> Iterator[None]:
        if alone:
            with self._entry:
                with self._finished:
                    self._finished.wait_for(lambda: not self._running)
                yield
            return
        with self._entry, self._finished:
            self._running += 1
        try:
            yield
        finally:
            with self._finished:
                self._running -= 1
                self._finished.notify_all()

    @contextmanager
    def _call(self) -> Iterator["Call"]:
        try:
            stream = self._idle_streams.pop()
        except IndexError:
            stream = self.cupy.cuda.Stream(non_blocking=True)
        call = Call(self)
        try:
            with stream:
                yield call
        except BaseException as error:
            clear_frames(error.__traceback__)  # they hold device arrays, which the next turn may need
            raise
        finally:
            stream.synchronize()
            call.sending.clear()
            self._idle_streams.append(stream)


class Call:
    """The copies and launches of one batch, queued on a stream that no other thread is using."""

    def __init__(self, card: Card) -> None:
        self.card = card
        self.empty = card.cupy.empty
        self.zeros = card.cupy.zeros
        self.sending: list[Array] = []  # pinned memory must not be reused before its copy has run

    def send(self, array: Array | DeviceArray) -> DeviceArray:
        """The array on the card, in C order and aligned."""
        cupy = self.card.cupy
        if isinstance(array, cupy.ndarray):
            return array if array.flags.c_contiguous and array.data.ptr % _ALIGNMENT == 0 else array.copy("C")
        dtype = array.dtype.newbyteorder("=") if array.itemsize <= 8 else np.dtype(np.float64)
        sent = self.empty(array.shape, dtype)
        ready = array.flags.c_contiguous and array.dtype == dtype
        if not (ready and cupy.cuda.runtime.pointerGetAttributes(array.ctypes.data).type == _PINNED):
            staged = self.card.allocate(array.size * dtype.itemsize).view(dtype).reshape(array.shape)
            staged[...] = array
            array = staged
        self.sending.append(array)
        sent.set(array)
        return sent

    def column(self, array: Array | DeviceArray | None) -> tuple[DeviceArray, int]:
        """The two arguments of a column whose type the kernel learns at run time."""
        if array is None:
            return self.empty(1, np.uint8), 0
        sent = self.send(array)
        return sent, type_code(sent.dtype)

    def launch(
        self,
        program: Program,
        name: str,
        blocks: int,
        threads: int,
        *args: DeviceArray | float,
        shared: int = 0,
    ) -> None:
        self.card.kernel(program, name)((blocks,), (threads,), args, shared_mem=shared)
