"""The worst samples, read again once they are known, for a report to draw."""

from msgspec.structs import replace

from evalcli.engine.scan import Scan
from evalcli.formats.table import Plan
from evalcli.inputs.batch import Shard
from evalcli.pictures import Picture
from evalcli.result import Result


def worst_pictures(scan: Scan, result: Result, on_cluster: bool) -> list[Picture]:
    reading, worst = scan.reading, result.tables.get("worst_images") or result.tables.get("worst_sentences")
    if not reading.gallery or not worst:
        return []
    device = "cpu" if on_cluster else scan.task.device  # a cluster's GPUs may be the workers' alone
    task = type(scan.task)(scan.task.spec, device)
    pictures, ids = [], [row["id"] for row in worst]
    with task.backend.current():
        for key, (position, file) in zip(ids, reading.gallery.find(ids), strict=True):
            (pending,) = reading.batches(Plan(), Shard(position, reading.source.count() or 0))
            picture = task.picture(pending.load(), result)
            found = {"absence": file} if isinstance(file, str) else {"file": file}
            pictures += [replace(picture, id=key, **found)] if picture else []
    return pictures
