import pytest

from evalcli import kernels
from evalcli.formats.boxes import coco_records
from evalcli.kernels import detection
from tests.conftest import unavailable


@pytest.fixture(params=["native", "numpy"])
def either_backend(request, monkeypatch):
    """With the native modules, and as with EVALCLI_NATIVE=0."""
    if request.param == "numpy":
        monkeypatch.setenv("EVALCLI_NATIVE", "0")
        monkeypatch.setattr(detection, "native", None)
        monkeypatch.setattr(coco_records, "native", None)
    elif not (detection.native and coco_records.native):
        unavailable("the native kernels were not built")
    kernels.select.cache_clear()
    yield
    kernels.select.cache_clear()
