import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("EVALCLI_TEST_DATA", ROOT.parent / "shared" / "data"))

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
