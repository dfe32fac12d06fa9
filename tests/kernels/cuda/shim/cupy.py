"""A stand-in for the part of CuPy that evalcli uses, as strict as the real one and stricter.

Work on a stream waits until something needs its result, new and freed memory holds rubbish, device memory can
run out, and every copy between host and device is recorded.
"""

import threading
import weakref
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tests.kernels.cuda.shim.kernel import Kernel

RUBBISH = 0x5D


class OutOfMemoryError(MemoryError):
    pass


class CudaError(RuntimeError):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class Current(threading.local):
    device = 0
    stream = None


current = Current()


@contextmanager
def _using(name, value):
    before = getattr(current, name)
    setattr(current, name, value)
    try:
        yield
    finally:
        setattr(current, name, before)


class Stream:
    def __init__(self, non_blocking=False):
        self.device, self.queue, self.lock = current.device, [], threading.RLock()

    def __enter__(self):
        assert current.device == self.device
        self.entered = _using("stream", self)
        self.entered.__enter__()

    def __exit__(self, *error):
        self.entered.__exit__(None, None, None)

    def synchronize(self):
        with self.lock:
            while self.queue:
                self.queue.pop(0)()


def _enqueue(work):
    current.stream.queue.append(work) if current.stream else work()


def _finish():
    if current.stream:
        current.stream.synchronize()


def _unwrap(value, host_arrays=False):
    if isinstance(value, ndarray):
        return value._values
    if isinstance(value, list | tuple):
        return type(value)(_unwrap(item, host_arrays) for item in value)
    if isinstance(value, np.ndarray) and value.ndim and not host_arrays:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value


class ndarray(NDArrayOperatorsMixin):
    """A device array. Some of NumPy's functions work on it, but never on a mix of host and device arrays."""

    __array_priority__ = 100
    _PLAIN = ("shape", "dtype", "ndim", "size", "nbytes", "itemsize", "flags", "strides")
    _METHODS = (
        "all any argmax argmin astype copy max mean min ravel reshape squeeze sum swapaxes transpose view"
    )
    # Add only those that CuPy has.
    _FUNCTIONS = "bincount concatenate copyto flatnonzero stack unique where zeros_like"

    def __init__(self, values, gpu, device, owner=None):
        self._values, self._gpu, self.device, self._owner = values, gpu, device, owner
        if owner is None:
            gpu.charge(self, values.nbytes)

    def _apply(self, function, *args, **keywords):
        if function.__name__ not in ("reshape", "squeeze", "swapaxes", "transpose", "view"):
            self._on_its_card()
        _finish()
        return self._wrap(
            function(*_unwrap(args), **{name: _unwrap(value) for name, value in keywords.items()})
        )

    def _on_its_card(self):
        if current.device != self.device.id:
            raise ValueError("The device where the array resides is different from the current device.")

    def _wrap(self, found):
        if isinstance(found, list | tuple):
            return type(found)(map(self._wrap, found))
        if not isinstance(found, np.ndarray | np.generic):
            return found
        is_view = not found.size or np.may_share_memory(found, self._values)
        return ndarray(np.asarray(found), self._gpu, self.device, self if is_view else None)

    def __getattr__(self, name):
        if name in self._PLAIN:
            return getattr(self._values, name)
        if name in self._METHODS.split():
            return lambda *args, **keywords: self._apply(getattr(self._values, name), *args, **keywords)
        raise AttributeError(name)

    def __array__(self, *args, **keywords):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *args, **keywords):
        if method != "__call__":
            return NotImplemented
        with np.errstate(all="ignore"):
            return self._apply(ufunc, *args, **keywords)

    def __array_function__(self, function, types, args, keywords):
        if function.__name__ not in self._FUNCTIONS.split():
            return NotImplemented
        return self._apply(function, *args, **keywords)

    def __getitem__(self, index):
        if not isinstance(index, slice):
            _finish()
        found = self._wrap(self._values[_unwrap(index, host_arrays=True)])
        if found.ndim and found._owner is None:  # a gather, not a view
            self._on_its_card()
        return found

    def __setitem__(self, index, value):
        _finish()
        self._values[_unwrap(index, host_arrays=True)] = _unwrap(value)

    def __len__(self):
        return len(self._values)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)

    def __dlpack_device__(self):
        return 2, self.device.id  # kDLCUDA

    def __dlpack__(self, **keywords):
        raise BufferError("Unsupported device in DLTensor.")  # what a consumer on the host gets

    @property
    def T(self):
        return self._wrap(self._values.T)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data)

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def get(self):
        _finish()
        self._gpu.fetched.append((self.dtype, self.shape))
        return self._values.copy()

    def set(self, array):
        assert (array.dtype, array.shape, self.flags.c_contiguous) == (self.dtype, self.shape, True)
        address, values = array.ctypes.data, self._values
        self._gpu.sent.append(address)
        if (block := self._gpu.pinned_block(address)) is None:
            source = array.copy()  # the driver stages ordinary memory at once
        else:  # but reads pinned memory later, whether or not its owner has kept it
            source = np.ndarray(array.shape, array.dtype, block, address - block.ctypes.data)
        _enqueue(lambda: np.copyto(values, source))


class Gpu(ModuleType):
    """Takes the place of the `cupy` module. `memory` is the bytes that its cards have between them."""

    ndarray = ndarray

    def __init__(self, build_folder, cards=1, memory=1 << 34):
        super().__init__("cupy")
        self.build_folder, self.memory, self.used = build_folder, memory, 0
        self.fetched, self.sent, self.launched, self.streams, self.pinned = [], [], [], [], {}
        self.lock = threading.RLock()
        gpu = self

        class Device:
            def __init__(self, index):
                self.id, self.entered = index, threading.local()

            def __enter__(self):
                vars(self.entered).setdefault("before", []).append(current.device)
                current.device = self.id

            def __exit__(self, *error):
                current.device = self.entered.before.pop()

            @property
            def mem_info(self):
                return gpu.memory - gpu.used, gpu.memory

            def synchronize(self):
                for stream in gpu.streams:
                    stream.synchronize()

        self.cuda = SimpleNamespace(
            Device=Device,
            Stream=self._stream,
            PinnedMemoryPool=lambda: SimpleNamespace(malloc=self.pin),
            memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
            driver=SimpleNamespace(CUDADriverError=CudaError),
            runtime=SimpleNamespace(
                CUDARuntimeError=CudaError,
                getDeviceCount=lambda: cards,
                pointerGetAttributes=lambda at: SimpleNamespace(type=int(self.pinned_block(at) is not None)),
            ),
        )

    def _stream(self, non_blocking=False):
        self.streams.append(stream := Stream(non_blocking))
        return stream

    def charge(self, array, size):
        with self.lock:
            if self.used + size > self.memory:
                raise OutOfMemoryError(size)
            self.used += size
        if size > 0:
            weakref.finalize(array, self.charge, None, -size)

    def pin(self, size):
        block = np.full(size, RUBBISH, np.uint8)
        self.pinned[block.ctypes.data] = block
        lease = np.frombuffer(memoryview(block), np.uint8)
        weakref.finalize(lease, lambda: self.pinned.pop(block.ctypes.data).fill(RUBBISH))
        return lease

    def pinned_block(self, address):
        return next(
            (block for at, block in self.pinned.copy().items() if 0 <= address - at < len(block)), None
        )

    def asarray(self, array, dtype=None):
        if isinstance(array, ndarray):
            return array.astype(dtype or array.dtype, copy=False)
        return self._own(np.array(array, dtype))

    def _own(self, values):
        return ndarray(values, self, self.cuda.Device(current.device))

    def zeros(self, shape, dtype=float):
        return self._own(np.zeros(shape, dtype))

    def empty(self, shape, dtype=float):
        values = np.empty(shape, dtype)
        values.reshape(-1).view(np.uint8).fill(RUBBISH)
        return self._own(values)

    def from_dlpack(self, array):
        assert array.__dlpack_device__()[0] == 2
        return array if isinstance(array, ndarray) else array.__dlpack__()

    def RawKernel(self, code, name, options):
        assert isinstance(options, tuple)
        kernel = Kernel(self.build_folder, code, name)

        def launch(grid, block, args, *, shared_mem=0):
            [blocks], [threads] = grid, block
            run = kernel.prepare(blocks, threads, [_argument(arg) for arg in args], shared_mem)
            memory = [arg._values for arg in args if isinstance(arg, ndarray)]  # a pool frees in stream order
            self.launched.append((name, code, current.stream))
            _enqueue(lambda: (run(), memory))

        launch.compile = lambda: None
        return launch


def _argument(value):
    """CuPy passes a scalar as its own type, whatever the kernel declares."""
    if isinstance(value, ndarray):
        assert value.flags.c_contiguous
        assert value.device.id == current.device
        return "p", value.data.ptr
    return {int: "i", np.int64: "i", float: "f", np.float64: "f"}[type(value)], value
