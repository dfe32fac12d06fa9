import subprocess
import sys
import time
from contextlib import suppress

import pytest

import evalcli
from evalcli.formats import store_clients, stores
from evalcli.formats.writers.atomic import replacing
from tests.stores.conftest import LOOPBACK, free_port


@pytest.fixture
def emulator(monkeypatch, tmp_path):
    """With STORAGE_EMULATOR_HOST, the client looks for no credentials."""
    port = free_port()
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://{LOOPBACK}:{port}")
    monkeypatch.setenv("no_proxy", LOOPBACK)
    command = [
        "start",
        "--host",
        LOOPBACK,
        "--port",
        str(port),
        "--in-memory",
        "--default-bucket",
        "own",
        "-q",
    ]
    with subprocess.Popen([sys.executable, "-m", "gcp_storage_emulator", *command], cwd=tmp_path) as process:
        try:
            for _ in range(50):
                with suppress(evalcli.ResourceError):
                    stores.entries("gs://own")
                    break
                time.sleep(0.1)
            yield process
        finally:
            process.kill()


def test_reading_writing_and_failing(emulator, monkeypatch):
    for key, rows in (("a.csv", b"1,1\n" * 30_000), ("deep/down/b.csv", b"0,1\n" * 10_000)):
        with replacing(f"gs://own/in/{key}") as file:
            file.write(b"prediction,label\n" + rows)
    assert evalcli.accuracy("gs://own/in/*.csv").metrics["top1"] == 1
    assert evalcli.accuracy("gs://own/in", save_state="gs://own/a.state").metrics["top1"] == 0.75
    assert evalcli.merge("gs://own/a.state").counts["total"] == 40_000
    with pytest.raises(evalcli.InputError, match="no such object"):
        evalcli.accuracy("gs://own/absent.csv")
    monkeypatch.setattr(store_clients, "PATIENCE", 1)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://{LOOPBACK}:{free_port()}")
    with pytest.raises(evalcli.ResourceError, match="the store failed"):
        evalcli.accuracy("gs://own/in")
