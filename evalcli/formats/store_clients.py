"""PyArrow's file systems for S3 and Google Cloud Storage, and their failures as errors without secrets."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from typing import Any

from evalcli.errors import InputError, ResourceError, shorten
from evalcli.urls import without_secrets

ATTEMPTS = 3
PATIENCE = 10  # seconds that an attempt may go without an answer
_SETTINGS = ("AWS_", "GOOGLE_", "STORAGE_EMULATOR_", "CLOUD_STORAGE_")
_SECRET = re.compile("KEY|SECRET|TOKEN")
# PyArrow raises a bare OSError, with the store's own code in its text.
_ABSENT = re.compile("NO_SUCH_(KEY|BUCKET)|RESOURCE_NOT_FOUND|NOT_FOUND")
_DENIED = re.compile(
    "ACCESS_DENIED|INVALID_ACCESS|SIGNATURE_DOES|PERMISSION_DENIED|UNAUTHENTICATED|status 301"
)


def locate(url: str) -> tuple[Any, str]:
    scheme, _, path = url.partition("://")
    with asking(url):
        return _system(
            scheme, tuple(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
        ), path


@lru_cache(maxsize=4)
def _system(scheme: str, environment: tuple[tuple[str, str], ...]) -> Any:
    from pyarrow import fs

    given = dict(environment)
    if scheme == "gs":
        emulator = given.get("STORAGE_EMULATOR_HOST")
        protocol, _, host = (emulator or "").rpartition("://")
        own = {"anonymous": True, "scheme": protocol or "http", "endpoint_override": host} if emulator else {}
        return fs.GcsFileSystem(retry_time_limit=timedelta(seconds=PATIENCE), **own)
    if "@" in (endpoint := given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL") or ""):
        raise ValueError("the endpoint's URL holds a user, which would be taken for its host")
    return fs.S3FileSystem(
        endpoint_override=endpoint or None,
        connect_timeout=PATIENCE,
        request_timeout=PATIENCE,
        retry_strategy=fs.AwsStandardS3RetryStrategy(ATTEMPTS),
    )


@contextmanager
def asking(url: str, verb: str = "read") -> Iterator[None]:
    """The store's failures as errors that name the object. Their causes are dropped, with any secrets."""
    try:
        yield
    except ImportError:
        raise InputError(f"{url}: this build of PyArrow has no {url[:2]}:// file system.") from None
    except (OSError, ValueError) as error:
        text = " ".join(str(error).split())
        for name, value in os.environ.items():
            if name.startswith(_SETTINGS) and _SECRET.search(name) and len(value) > 7:
                text = text.replace(value, "...")
        cause = shorten(without_secrets(text), 400).rstrip(".")
        if isinstance(error, FileNotFoundError) or _ABSENT.search(text):
            raise InputError(
                f"{url}: no such {'bucket' if verb == 'write' else 'object or prefix'}."
            ) from None
        if isinstance(error, PermissionError | ValueError) or _DENIED.search(text):
            raise InputError(
                f"{url}: cannot {verb} it: {cause}. Check the credentials and the region."
            ) from None
        raise ResourceError(f"{url}: cannot {verb} it, since the store failed: {cause}.") from None
