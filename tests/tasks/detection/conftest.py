import pytest

from evalcli import kernels, ragged
from evalcli.formats.boxes import coco_records
from evalcli.formats.text import plain
from evalcli.kernels import detection, spans
from tests.conftest import unavailable


@pytest.fixture
def without_native(monkeypatch):
    """As with EVALCLI_NATIVE=0, also for the modules that are already imported."""
    monkeypatch.setenv("EVALCLI_NATIVE", "0")
    for module in (coco_records, detection, plain, ragged, spans):
        monkeypatch.setattr(module, "native", None)
    kernels.select.cache_clear()
    yield
    kernels.select.cache_clear()


@pytest.fixture(params=["native", "numpy"])
def either_backend(request):
    if request.param == "numpy":
        request.getfixturevalue("without_native")
    elif not (detection.native and coco_records.native):
        unavailable("the native kernels were not built")
