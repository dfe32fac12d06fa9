"""The labels in an nnU-Net dataset.json: classes, regions and the ignore label."""

from typing import NamedTuple

from evalcli import limits
from evalcli.errors import InputError, examples
from evalcli.formats.text.class_names import WHOLE
from evalcli.formats.text.decoding import parse_json, read_utf8


class DataSet(NamedTuple):
    names: list[str]  # by id; the id itself where there is no name
    regions: dict[str, list[int]]
    ignore: int | None


def read_data_set(path: str, with_ignore: bool) -> DataSet | None:
    """None for any other JSON. Unless read `with_ignore`, a label of that name is a class like the others."""
    document = parse_json(read_utf8(path, limits.TEXT_FILE_BYTES), path)
    labels = document.get("labels") if isinstance(document, dict) else None
    if not isinstance(labels, dict) or str(labels.get("background")) != "0":
        return None
    ids = {}
    for name, value in labels.items():
        members = value if isinstance(value, list) else [value]
        if not members or not all(WHOLE.fullmatch(str(each)) and int(each) >= 0 for each in members):
            raise InputError(f"{path}: the label {name!r} is {examples([value])}; expected ids from 0.")
        ids[name] = sorted(set(map(int, members)))
    has_regions = any(members[1:] for members in ids.values())
    ignore, *more = ids.pop("ignore", [None]) if with_ignore or has_regions else [None]
    if more or any(ignore in members for members in ids.values()):
        raise InputError(f"{path}: expected the ignore label to be one id, which no other label has.")
    limits.check(count := max(map(max, ids.values())) + 1, limits.CLASSES, "classes", path)
    regions = {name: own for name, own in ids.items() if name != "background"} if has_regions else {}
    names: dict[int, str] = {}
    for name in ids.keys() - regions:
        if (other := names.setdefault(ids[name][0], name)) != name:
            raise InputError(f"{path}: id {ids[name][0]} is given to {examples(sorted([other, name]))}.")
    return DataSet([names.get(id, str(id)) for id in range(count)], regions, ignore)
