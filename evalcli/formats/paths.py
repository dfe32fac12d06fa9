"""From a file, a folder or a glob to the data files that it means."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from pathlib import PurePath
from typing import TypeAlias

from evalcli.errors import InputError
from evalcli.formats.failures import reading

AnyPath: TypeAlias = str | os.PathLike[str]

TABLES = {
    ".npy": "npy",
    ".npz": "npz",
    ".safetensors": "safetensors",
    **dict.fromkeys((".parquet", ".parq", ".pq"), "Parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "Arrow"),
    **dict.fromkeys((".csv", ".tsv"), "CSV"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON"),
}
PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".joblib")
IMAGES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".jpg", ".jpeg")
PLAIN_TEXT = (".txt", ".conll", ".conllu", ".iob", ".iob2", ".bio")
FAMILIES = TABLES | dict.fromkeys(IMAGES, "image") | dict.fromkeys(PLAIN_TEXT, "text") | {".xml": "XML"}

NOTES = (".txt", ".json")  # data only where nothing else is
SIDE_FILE = re.compile(
    r"(readme|licen[cs]e).*|(classes|class_names|config|dataset_dict|dataset_info|manifest|metadata|notes|state)"
    r"\.(txt|json)|classes\.[ct]sv|.*\.(md|ya?ml|names|log|py|ipynb)",
    re.IGNORECASE,
)
LITTER = re.compile(
    r"\..*|~\$.*|.*\.crc|_SUCCESS|_(common_|spark_)?metadata|_(started|committed)_.*|_temporary|_delta_log"
    r"|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini"
)


def ending(path: AnyPath) -> str:
    """The ending in lower case, apart from any `.gz`."""
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def without_ending(path: str) -> str:
    return os.path.splitext(path[:-3] if path.lower().endswith(".gz") else path)[0]


def split_member(source: str) -> tuple[str, str | None]:
    """`file.npz:name` as the file and the name. A path that exists is left whole."""
    if not os.path.exists(source):
        for colon in re.finditer(":", source):
            path, member = source[: colon.start()], source[colon.end() :]
            if member and (ending(path) in TABLES or (len(path) > 1 and os.path.exists(path))):
                return path, member
    return source, None


def known_ending(path: AnyPath) -> bool:
    """Whether `open_table` answers for files with this ending."""
    found = ending(split_member(os.fspath(path))[0])
    return found in TABLES or found in PICKLES


def root_of(source: str) -> str:
    """The folder that the files of `source` are named relative to."""
    if os.path.isdir(source):
        return source
    parents = PurePath(source).parent.parts
    if not os.path.isdir(os.path.dirname(source)):
        parents = tuple(takewhile(lambda part: not glob.has_magic(part), parents))
    return os.path.join(*parents) if parents else os.curdir


def every_file(source: str) -> list[str]:
    """The files of a file, a folder or a glob, in name order."""
    if os.path.exists(source) and not os.path.isdir(source):
        return [source]
    with reading(source):
        return sorted(set(_matches(source)), key=lambda path: path.replace(os.sep, "\0"))


def natural_order(files: Iterable[str]) -> list[str]:
    """By name, but with 2.png before 10.png."""

    def padded(path: str) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), path.replace(os.sep, "\0"))

    return sorted(files, key=padded)


def stems_of(source: str, files: Iterable[str]) -> list[str]:
    """Each file's path within the folder of `source`, without the ending."""
    root = root_of(source)
    prefix = os.path.join(root, "")
    inner = (
        path[len(prefix) :] if path.startswith(prefix) else os.path.relpath(path, root) for path in files
    )
    return [without_ending(path).replace(os.sep, "/") for path in inner]


def expand(source: AnyPath, endings: Collection[str] | None = None) -> list[str]:
    """The data files of a file, a folder or a glob, in name order. `endings` says which kinds count."""
    source = os.fspath(source)
    found = every_file(source)
    if found == [source]:
        return found
    files = [path for path in found if endings is None or ending(path) in endings]
    files = [path for path in files if not SIDE_FILE.fullmatch(os.path.basename(path))] or (
        [] if os.path.isdir(source) else files
    )
    if endings is None:
        files = _likeliest(files)
    if not files:
        wanted = "data" if endings is None else ", ".join(endings)
        raise InputError(
            f"{source} holds no {wanted} files" + (f", only such as {found[0]}." if found else ".")
        )
    kinds = {FAMILIES.get(ending(path)): path for path in reversed(files)}
    if len(kinds) > 1:
        first, second, *_ = sorted(kinds.values())
        pattern = os.path.join(os.path.dirname(first), "*" + first[len(without_ending(first)) :])
        raise InputError(
            f"{source} mixes formats: {first} and {second}. Choose one with a quoted glob, such as "
            f"'{pattern}'."
        )
    return files


def _likeliest(files: list[str]) -> list[str]:
    known = [path for path in files if ending(path) in FAMILIES]
    kinds = {FAMILIES[ending(path)] for path in known if ending(path) not in NOTES}
    return [path for path in known if not kinds or FAMILIES[ending(path)] in kinds] or files


def _matches(source: str) -> Iterator[str]:
    if os.path.isdir(source):
        if os.path.isdir(os.path.join(source, "_delta_log")):
            raise InputError(
                f"{source} is a Delta table, whose files can hold deleted rows. Export it as plain Parquet."
            )
        yield from _walk(source, ())
        return
    if "://" in source:
        raise InputError(f"{source}: only local files are read. Download or mount it first.")
    if not glob.has_magic(source):
        raise InputError(f"{source}: no such file or folder.")
    matches = glob.glob(os.path.expanduser(source), recursive=True)
    if not matches:
        raise InputError(f"{source}: no such file, and none matches it as a pattern.")
    depth = len(PurePath(root_of(source)).parts)
    for path in matches:
        if not any(map(LITTER.fullmatch, PurePath(path).parts[depth:])):
            yield from _walk(path, ()) if os.path.isdir(path) else [path]


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:  # a link back up
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if not LITTER.fullmatch(entry.name):
                yield from _walk(entry.path, (*above, real)) if entry.is_dir() else [entry.path]
