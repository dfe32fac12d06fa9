"""The predictions among all else that a YOLO run leaves in its folder."""

import shlex
from collections.abc import Mapping, Sequence

from evalcli.doubts import doubt
from evalcli.errors import examples
from evalcli.formats.location import Location
from evalcli.formats.registry import FAMILIES, PICTURES
from evalcli.result import Doubt

JSON = "predictions.json"  # YOLOv5 puts the weights' name before it
SPLITS = ("train", "val", "valid", "validation", "test", "minival")
UNSAVED = " If it is a YOLO run, run it again with save_json=True, or with save_txt=True and save_conf=True."


def other_files(names: Mapping[Location, str]) -> set[Location]:
    """Of a folder's files, by their paths in it. JSON goes before text, which holds no masks."""
    lists = {file for file, name in names.items() if name.endswith(JSON) and "/" not in name}
    texts = {file for file, name in names.items() if name.startswith("labels/") and file.ending == ".txt"}
    configured = not {"args.yaml", "opt.yaml"}.isdisjoint(names.values())
    if (lists or texts) and (
        configured or (lists and texts) or any(file.ending in PICTURES for file in names)
    ):
        return names.keys() - (lists or texts)
    if lists:  # a summary, such as evalcli's own
        return {file for file in names.keys() - lists if file.ending == ".json" and _begins(file, b"{")}
    if configured and any(name == "results.csv" and _begins(file, b"epoch") for file, name in names.items()):
        return {file for file, name in names.items() if name == "results.csv" or file.ending not in FAMILIES}
    return set()


def doubts(names: Sequence[str]) -> list[Doubt]:
    """Several such files may be the parts of one run, but are more often whole runs."""
    if len(lists := [name for name in names if name.endswith(JSON)]) < 2:
        return []
    message = f"{examples(lists)} were read as one model's detections. If each is a run, choose one."
    return [doubt("several-runs", message, f"--read {shlex.quote(f'detections.files={lists[0]}')}")]


def _begins(file: Location, start: bytes) -> bool:
    with file.open() as stream:
        return stream.read(256).lstrip().startswith(start)
