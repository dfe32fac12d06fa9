"""A real MinIO server on the loopback address, and a relay in front of it that can fail."""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count

import pytest
from pyarrow import fs

from tests.conftest import unavailable

LOOPBACK = "127.0.0.1"
KEY, SECRET = "dummy-access-key", "dummy/secret-key"
BUCKETS = count()


def environment(port):
    """With these, the client asks nothing of any other host or file."""
    return {
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": LOOPBACK,
        "no_proxy": LOOPBACK,
    }


def point_at(patch, port):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        patch.delenv(name)
    for name, value in environment(port).items():
        patch.setenv(name, value)


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


class Server:
    def __init__(self, process, port):
        self.process, self.port = process, port
        options = {
            "access_key": KEY,
            "secret_key": SECRET,
            "region": "us-east-1",
            "allow_bucket_creation": True,
        }
        self.files = fs.S3FileSystem(endpoint_override=f"http://{LOOPBACK}:{port}", **options)

    def bucket(self):
        self.files.create_dir(name := f"bucket-{next(BUCKETS)}")
        return Bucket(self.files, name)


class Bucket:
    def __init__(self, files, name):
        self.files, self.name, self.url = files, name, f"s3://{name}"

    def copy(self, source, key):
        """A file or a folder."""
        fs.copy_files(str(source), f"{self.name}/{key}", destination_filesystem=self.files)
        return f"{self.url}/{key}"

    def put(self, key, data):
        with self.files.open_output_stream(f"{self.name}/{key}", compression=None) as stream:
            stream.write(data)
        return f"{self.url}/{key}"

    def get(self, key):
        with self.files.open_input_file(f"{self.name}/{key}") as file:
            return file.read()

    def keys(self):
        found = self.files.get_file_info(fs.FileSelector(self.name, recursive=True))
        return sorted(each.path.partition("/")[2] for each in found if each.is_file)


@contextmanager
def minio(folder):
    if not (program := shutil.which("minio")):
        unavailable("no minio on the PATH; conda-forge has it as minio-server")
    port, quiet = free_port(), {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
    own = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_CI_CD": "on", "HOME": str(folder)}
    command = [program, "server", "--quiet", "--address", f"{LOOPBACK}:{port}", folder / "data"]
    with subprocess.Popen(
        command, env=own | quiet, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            with pytest.MonkeyPatch.context() as patch:
                point_at(patch, port)
                server = Server(process, port)
            for _ in range(100):
                with suppress(OSError):
                    server.bucket()
                    break
                time.sleep(0.1)
            yield server
        finally:
            process.kill()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio")) as started:
        yield started


@pytest.fixture
def bucket(server, monkeypatch, tmp_path):
    """A new one, with evalcli pointed at its server and working in an empty folder."""
    point_at(monkeypatch, server.port)
    monkeypatch.chdir(tmp_path)
    return server.bucket()


class Relay:
    """Passes requests on to the server, and keeps their heads. Those for which `cuts` is true are dropped."""

    def __init__(self, port):
        self.listener, self.target = socket.create_server((LOOPBACK, 0)), port
        self.port, self.requests, self.cuts = self.listener.getsockname()[1], [], lambda head: False
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                pair = self.listener.accept()[0], socket.create_connection((LOOPBACK, self.target))
                for ends, watched in ((pair, True), (pair[::-1], False)):
                    threading.Thread(target=self._pass, args=(*ends, watched), daemon=True).start()

    def _pass(self, source, sink, watched):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if watched and data.startswith((b"GET /", b"HEAD /", b"PUT /", b"POST /")):
                    self.requests.append(head := data.partition(b"\r\n\r\n")[0].decode())
                    if self.cuts(head):
                        break
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()


@pytest.fixture
def relay(bucket, server, monkeypatch):
    relay = Relay(server.port)
    point_at(monkeypatch, relay.port)
    yield relay
    relay.listener.shutdown(socket.SHUT_RDWR)
    relay.listener.close()
