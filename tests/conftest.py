import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("EVALCLI_TEST_DATA", ROOT.parent / "shared" / "data"))
EVALCLI = [sys.executable, "-m", "evalcli"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def unavailable(reason):
    """Skip for want of something optional; with EVALCLI_TEST_STRICT set, as in CI, fail instead."""
    if os.environ.get("EVALCLI_TEST_STRICT"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of real files with other tools' answers."""
    if not DATA.is_dir():
        unavailable(f"no reference data in {DATA}; set EVALCLI_TEST_DATA")
    return DATA


@pytest.fixture(scope="session")
def native():
    """The native back end's class."""
    try:
        from evalcli.kernels.native import NativeBackend
    except ImportError as error:
        unavailable(f"the native kernels were not built: {error}")
    return NativeBackend


@pytest.fixture(scope="session")
def cluster():
    """A real Dask scheduler on loopback, with two worker processes."""
    from distributed import LocalCluster

    from evalcli.engine.cluster import LOCAL_OPTIONS

    with LocalCluster(n_workers=2, **LOCAL_OPTIONS) as started:
        yield started
