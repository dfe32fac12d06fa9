"""A Dask cluster as an executor."""

import gc
import logging
import pickle
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from msgspec.structs import replace

from evalcli.engine.scan import Scan
from evalcli.errors import InputError, ResourceError, shorten
from evalcli.version import __version__

LOCAL = "local"
LOOPBACK = "127.0.0.1"
LOCAL_OPTIONS: dict[str, Any] = {
    "threads_per_worker": 1,
    "host": LOOPBACK,
    "dashboard_address": None,
    # Without a dashboard, the scheduler still serves HTTP, by default on every interface.
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
    "memory_limit": None,
    "silence_logs": logging.CRITICAL,
}
WORKER_WAIT = 3600  # seconds: a batch system may queue the workers


class Cluster(NamedTuple):
    executor: Executor
    threads: int
    scan: Any  # as an argument of a call, it becomes the Scan on the worker
    backend: str  # a worker's


@contextmanager
def connect(address: str, scan: Scan) -> Iterator[Cluster]:
    try:
        import distributed
        from distributed.comm.core import CommClosedError
    except ImportError:
        raise InputError("--scheduler needs Dask. Install evalcli with its extra: evalcli[dask].") from None
    # Dask runs many shards at once, so each takes one thread unless the user says otherwise.
    threads = 1 if address == LOCAL else scan.execution.workers or 1
    payload = pickle.dumps(replace(scan, execution=replace(scan.execution, workers=threads)))
    with ExitStack() as stack:
        client = _client(distributed, address, scan.workers, stack)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                # A task, not scattered data, so that Dask makes it again if its workers die.
                shared = client.submit(_unpickled, __version__, payload, pure=False)
            client.wait_for_workers(1, timeout=WORKER_WAIT)
            backend = client.submit(_backend, shared, pure=False).result()
            yield Cluster(
                client.get_executor(pure=False), sum(client.nthreads().values()) or 1, shared, backend
            )
        except distributed.KilledWorker as error:
            advice = "Give them more memory, or pass --batch-size."
            raise ResourceError(f"The workers of {address} kept dying on one shard. {advice}") from error
        except (CancelledError, CommClosedError, ConnectionError, TimeoutError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise _failure(address, error) from error
        except ImportError as error:
            raise ResourceError(f"The cluster at {address} needs evalcli {__version__}: {error}.") from error


def _client(distributed: Any, address: str, workers: int, stack: ExitStack) -> Any:
    gc.collect()  # a client that failed earlier would deadlock if it were collected while this one starts
    try:
        target = address
        if address.lower().startswith(("tls://", "wss://")):
            _check_certificates(distributed, address)
        if address == LOCAL:
            target = stack.enter_context(distributed.LocalCluster(n_workers=workers, **LOCAL_OPTIONS))
        return stack.enter_context(distributed.Client(target, set_as_default=False))
    except InputError:
        raise
    except ValueError as error:
        expected = "expected local, or an address such as tcp://HOST:8786"
        raise InputError(f"--scheduler is {address!r}; {expected}: {error}.") from None
    except (OSError, RuntimeError) as error:
        raise _failure(address, error) from error


def _check_certificates(distributed: Any, address: str) -> None:
    try:
        context, cause = distributed.Security().get_connection_args("client")["ssl_context"], "none are set"
    except (OSError, ValueError) as error:
        context, cause = None, f"they cannot be read: {error}"
    if context is None:
        names = ", ".join(
            f"DASK_DISTRIBUTED__COMM__TLS__{name}" for name in ("CA_FILE", "CLIENT__CERT", "CLIENT__KEY")
        )
        raise InputError(
            f"--scheduler {address} needs TLS certificates, and {cause}. Give their files in Dask's "
            f"configuration, under distributed.comm.tls, or in {names}."
        )


def _failure(address: str, error: BaseException) -> ResourceError:
    cause = shorten(" ".join(str(error).split()), 200).rstrip(".") or type(error).__name__
    return ResourceError(f"The Dask cluster at {address} failed: {cause}.")


def _backend(scan: Scan) -> str:
    try:
        return scan.task.backend.name
    except InputError as error:
        raise InputError(f"On a worker of the cluster: {error}") from None


def _unpickled(version: str, payload: bytes) -> Scan:
    if version != __version__:
        raise ResourceError(f"A worker has evalcli {__version__}, and this machine has {version}.")
    scan: Scan = pickle.loads(payload)
    return scan
