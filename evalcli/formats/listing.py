"""From a file, a folder or a glob to its data files, with an account of the others."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatch

from msgspec import Struct

from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.formats import runs
from evalcli.formats.location import AnyPath, Location, ending, without_ending
from evalcli.formats.registry import BRAT, FAMILIES, PICTURES, TABLES
from evalcli.result import Doubt
from evalcli.urls import tidy

NOTES = (".txt", ".json")  # data only where nothing else is
SIDE_FILE = (  # compiled only for a folder
    r"(?i)(readme|licen[cs]e)([_-][a-z]+|\.rst|([._-][a-z]+)?\.(txt|json))?|.*\.(md|ya?ml|names|log|py|ipynb)"
    r"|(classes|class_names|config|dataset_dict|dataset_info|manifest|metadata|notes|state)\.(txt|json)"
    r"|classes\.[ct]sv"
)
LITTER = re.compile(
    r"\..*|~\$.*|.*\.crc|_SUCCESS|_(common_|spark_)?metadata|_(started|committed)_.*|_temporary|_delta_log"
    r"|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini"
)
AMONG_IMAGES, IN_A_RUN = "images", "the run's other files"
TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_BOX_LINE = re.compile(rb"\s*\S.*([\s,;]+-?[0-9.]+(e[-+]?[0-9]+)?){4}")


class Listing(Struct, frozen=True):
    source: Location
    files: Sequence[Location]  # in name order
    member: str | None = None  # of `file.npz:name`
    passed_over: dict[str, list[Location]] = {}  # by the reason
    doubts: Sequence[Doubt] = ()

    @property
    def several(self) -> bool:
        return self.files[0] != self.source

    def names(self) -> list[str]:
        """Each file's path within the source's folder."""
        start = len(self.source.root()[0].name)
        return [file.name[start:].replace(os.sep, "/").lstrip("/") for file in self.files]

    def stems(self) -> list[str]:
        return list(map(without_ending, self.names()))


def split_member(source: AnyPath) -> tuple[Location, str | None]:
    """`file.npz:name` as the file and the name. A path that exists is left whole."""
    whole = Location.of(source)
    for colon in () if whole.exists() else re.finditer(":", whole.name):
        file, member = whole._replace(name=whole.name[: colon.start()]), whole.name[colon.end() :]
        if member and (file.ending in TABLES or (len(file.name) > 1 and file.exists())):
            return file, member
    return whole, None


def is_litter(entry: Location) -> bool:
    return bool(LITTER.fullmatch(os.path.basename(entry.name)))


def pictures_under(folder: Location, endings: Sequence[str] = PICTURES) -> list[Location]:
    return [file for file in folder.files(lambda entry: not is_litter(entry)) if file.ending in endings]


def natural_order(files: Iterable[Location]) -> list[Location]:
    """By name, but with 2.png before 10.png."""

    def padded(file: Location) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), file.name.replace(os.sep, "\0"))

    return sorted(files, key=padded)


def list_files(path: AnyPath, pattern: str | None = None, boxes: bool = False) -> Listing:
    """With a `pattern`, exactly the files whose paths within the folder fit it.

    `boxes` can lie among their images, or in the folder of a YOLO run.
    """
    source, member = split_member(path)
    litter: set[Location] = set()

    def visited(entry: Location) -> bool:
        if hidden := pattern is None and is_litter(entry):
            litter.add(entry)
        return not hidden

    files = found = source.files(visited)
    if files == [source]:
        return Listing(source, files, member)
    names = dict(zip(files, Listing(source, files).names(), strict=True))
    endings = {file: file.ending for file in files}
    passed = {"hidden, or a tool's own": sorted(litter)} if litter else {}

    def of_kind(reason: str, unwanted: Callable[[str], bool], even_all: bool = False) -> None:
        if kinds := set(filter(unwanted, set(endings.values()))):
            pass_over(reason, lambda file: endings[file] in kinds, even_all)

    def pass_over(reason: str, unwanted: Callable[[Location], object], even_all: bool = False) -> None:
        nonlocal files
        if (others := set(filter(unwanted, files))) and (even_all or len(others) < len(files)):
            passed[reason] = [file for file in files if file in others]
            files = [file for file in files if file not in others]

    if pattern is None:
        arrows = [file for file, own in endings.items() if own == ".arrow"]
        pass_over("not in state.json", _left_out_of_state(arrows).__contains__)
        if boxes:
            of_kind(AMONG_IMAGES, PICTURES.__contains__, even_all=True)
            pass_over(IN_A_RUN, runs.other_files(names).__contains__, even_all=True)
        if documents := {without_ending(file.name) for file in files if endings[file] == BRAT}:
            if all(file.ending in (BRAT, *NOTES) for file in files if file.ending in FAMILIES):
                # Each text is read with its .ann.
                files = [file for file in files if file.name.removesuffix(".txt") not in documents]
            else:
                of_kind("brat's, beside other data", BRAT.__eq__)
        pass_over("about the data", _is_side_file, source.is_folder())
        pass_over(
            "named with a leading _", lambda file: endings[file] in TABLES and _is_set_aside(names[file])
        )
        of_kind("of no known format", lambda own: own not in FAMILIES)
        families = {FAMILIES.get(own) for own in set(map(endings.__getitem__, files)) if own not in NOTES}
        of_kind("notes beside the data", lambda own: bool(families) and FAMILIES.get(own) not in families)
    else:
        pass_over(f"not {pattern}", lambda file: not fnmatch(names[file], pattern), even_all=True)
    if not files:
        fault = f"{source} holds no data files" + (f", only such as {found[0]}." if found else ".")
        raise InputError(fault + runs.UNSAVED * (boxes and AMONG_IMAGES in passed))
    if len(formats := {FAMILIES.get(endings[file]): file.name for file in reversed(files)}) > 1:
        first, second, *_ = sorted(formats.values())
        glob = os.path.join(os.path.dirname(first), "*" + first[len(without_ending(first)) :])
        raise InputError(
            f"{source} mixes formats: {first} and {second}. Choose one with a quoted glob, such as '{glob}'."
        )
    several = runs.doubts([names[file] for file in files]) if boxes and pattern is None else []
    return Listing(source, files, member, passed, [*_table_log(source, files), *several])


def _is_side_file(file: Location) -> bool:
    """A file such as notes.txt that begins with a box belongs to the image notes.jpg."""
    if not re.fullmatch(SIDE_FILE, os.path.basename(file.name)):
        return False
    if file.ending != ".txt":
        return True
    with file.open() as stream:
        return not _BOX_LINE.match(stream.readline(200))


def _is_set_aside(name: str) -> bool:
    """PyArrow and Spark pass over such folders and Parquet files. A camera's `_DSC1.csv` is data."""
    if "_" not in name:
        return False
    *folders, last = name.split("/")
    parts = [*folders, last] if FAMILIES.get(ending(name)) in ("Parquet", "Arrow") else folders
    return any(part.startswith("_") and "=" not in part for part in parts)


def _left_out_of_state(arrows: Sequence[Location]) -> set[Location]:
    """The Arrow files that a Hugging Face data set does not list as its own, such as those of its cache."""
    others = set()
    for folder in {file.parent for file in arrows}:
        from evalcli.formats.text.decoding import read_json

        with suppress(InputError, KeyError, TypeError):
            state = read_json(folder.child("state.json"))
            own = {folder.child(entry["filename"]) for entry in state["_data_files"]}
            others |= {file for file in arrows if file.parent == folder} - own
    return others


def _table_log(source: Location, files: Sequence[Location]) -> list[Doubt]:
    """A doubt if a file lies in a table whose log says which files count. Its own folder is refused."""
    if FAMILIES.get(files[0].ending) != "Parquet":
        return []
    folders = {tidy(file.parent.path) for file in files}
    while above := {tidy(Location.of(folder).parent.path) for folder in folders} - folders:
        folders |= above
    for folder in sorted(folders):
        for kind in (kind for log, kind in TABLE_LOGS.items() if Location.of(folder).child(log).is_folder()):
            fault = f"is a {kind} table, whose files can hold deleted rows. Export it as plain Parquet"
            if folder == tidy(source.path):
                raise InputError(f"{source} {fault}.")
            shown = (
                folder if source.url or os.path.isabs(source.name) else os.path.relpath(folder, source.base)
            )
            return [doubt("table-log", f"{shown} {fault}, unless it was never changed.")]
    return []
