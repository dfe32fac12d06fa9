"""Which names are URLs, which of those are read, and showing them without their secrets."""

import os
import posixpath
import re

from evalcli.errors import InputError

STANDARD_STREAM = "-"
SCHEMES = ("s3", "gs")
# pathlib leaves one slash of the two, and fsspec chains schemes with ::.
_URL = re.compile(r"([A-Za-z][\w+.:-]+?)://|([A-Za-z][A-Za-z0-9+]+):/")
_BUCKET = re.compile(r"[A-Za-z0-9][\w.-]*(/|$)")
_QUERY = re.compile(r"\?[\w.-]+=")
_PLAIN = "Expected {}://BUCKET/KEY, without keys or a query. Credentials come from the environment."
_SECRETS = re.compile(r"(?<=:/)(/?)[^\s/]*:\S*@|(?<=://)[^\s/]*@")


def has_scheme(name: str) -> re.Match[str] | None:
    match = _URL.match(name) if ":/" in name else None
    is_local = match and match[2] not in (None, *SCHEMES) and os.path.isdir(match[0])
    return None if is_local else match


def is_url(name: str) -> bool:
    """Whether it names objects in a store. A URL of any other kind is refused."""
    if not (match := has_scheme(name)):
        return False
    scheme = match[1] or match[2]
    if scheme not in SCHEMES:
        stores = "Only local paths, s3:// and gs:// are read and written"
        raise InputError(f"The URL scheme {scheme}:// is not supported. {stores}; download or mount others.")
    if match[2]:
        raise InputError(f"A URL has lost a slash after {scheme}:. Give it as text, not as a pathlib.Path.")
    if not _BUCKET.match(name, match.end()):
        raise InputError(_PLAIN.format(scheme))
    return True


def check_typed(name: str) -> None:
    """A key that a listing gives may look like a query, but one that is typed is none."""
    if is_url(name) and _QUERY.search(name):
        raise InputError(_PLAIN.format(name[:2]))


def tidy(name: str) -> str:
    """Without `.`, `..` and spare slashes."""
    if not is_url(name):
        return os.path.normpath(name)
    scheme, _, rest = name.partition("://")
    bucket, _, key = rest.partition("/")
    return f"{scheme}://{bucket}{posixpath.normpath('/' + key.lstrip('/'))}".rstrip("/")


def real_path(name: str) -> str:
    """The same for all the names of one file, which need not exist."""
    return tidy(name) if is_url(name) else os.path.realpath(os.path.expanduser(name))


def without_secrets(text: str) -> str:
    """With any URL's user, password and query left out."""
    if ":/" not in text:
        return text
    return re.sub(r"(:/\S*?\?)[\w.-]+=\S*", r"\1...", _SECRETS.sub(r"\1...@", text))
