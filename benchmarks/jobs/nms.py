from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Job, Race, cached, peer
from workloads import Array, clustered_boxes, equal_boxes, mixed_boxes, separate_boxes

Maker = Callable[[int, int, int], Array]
SCHEMA = pa.schema(
    [("image_id", pa.int64()), *((name, pa.float32()) for name in ("x1", "y1", "x2", "y2", "score"))]
)


def write_table(path: Path, parts: Iterable[Array]) -> None:
    """A row for each box, from parts of (images, boxes, 5), with PyArrow's usual options."""
    with pq.ParquetWriter(path, SCHEMA) as writer:
        for index, part in enumerate(parts):
            images = index * len(part) + np.arange(len(part)).repeat(part.shape[1])
            writer.write_table(pa.table([images, *part.reshape(-1, 5).T.copy()], schema=SCHEMA))


def many_images(make: Maker, images: int, scale: int) -> Race:
    parts = (make(1000, 1000, seed) for seed in range(images * scale // 1000))
    name = f"{make.__name__}-{images * scale}x1000-parquet"
    path = cached(name, lambda folder: write_table(folder / "boxes.parquet", parts)) / "boxes.parquet"
    return Race(["nms", path], peer("powerboxes_nms", path))


def interleaved(scale: int) -> Race:
    """The clustered images, with each image's rows all over the file."""
    images = 5000 * scale

    def write(folder: Path) -> None:
        boxes = np.concatenate([clustered_boxes(1000, 1000, seed) for seed in range(5)])
        with pq.ParquetWriter(folder / "boxes.parquet", SCHEMA) as writer:
            for turn in np.split(boxes, 10 * scale, axis=1):
                columns = np.tile(turn.transpose(2, 1, 0), scale).reshape(5, -1)
                writer.write_table(pa.table([np.arange(columns.shape[1]) % images, *columns], schema=SCHEMA))

    path = cached(f"interleaved-{images}x1000", write) / "boxes.parquet"
    return Race(["nms", path], peer("powerboxes_nms", path))


def one_scene(make: Maker, scale: int) -> Race:
    """A scene is suppressed as a whole, so memory grows with `scale`."""
    boxes = 200_000 * scale
    name = f"{make.__name__}-{boxes}-parquet"
    path = cached(name, lambda to: write_table(to / "boxes.parquet", [make(1, boxes, 0)])) / "boxes.parquet"
    return Race(["nms", path], peer("powerboxes_nms", path))


def rotated_scene(scale: int) -> Race:
    """The clustered scene as centre, size, degrees and score. The angle drifts across it."""
    boxes = 200_000 * scale

    def write(folder: Path) -> None:
        x1, y1, x2, y2, scores = clustered_boxes(1, boxes)[0].astype(np.float64).T
        angles = ((x1 + y2) / 20 + np.random.default_rng(0).normal(0, 4, boxes)) % 180
        shapes = {"cx": (x1 + x2) / 2, "cy": (y1 + y2) / 2, "w": x2 - x1, "h": y2 - y1, "angle": angles}
        table = pa.table({"image_id": np.zeros(boxes, np.int64), **shapes, "score": scores.copy()})
        pq.write_table(table, folder / "boxes.parquet")

    path = cached(f"rotated-{boxes}-parquet", write) / "boxes.parquet"
    return Race(
        ["nms", path, "--iou-type", "rotated", "--angle-unit", "degrees"], peer("powerboxes_nms", path)
    )


JOBS = [
    Job("nms-images", "powerboxes", 0.35, partial(many_images, clustered_boxes, 5000)),
    Job("nms-scene", "powerboxes R-tree", 0.5, partial(one_scene, clustered_boxes)),
    Job("nms-scene-rotated", "powerboxes R-tree", 0.9, rotated_scene),
    Job("nms-images-interleaved", "powerboxes", None, interleaved),
    Job("nms-images-equal", "powerboxes", None, partial(many_images, equal_boxes, 1000)),
    Job("nms-images-separate", "powerboxes", None, partial(many_images, separate_boxes, 1000)),
    Job("nms-scene-separate", "powerboxes R-tree", None, partial(one_scene, separate_boxes)),
    Job("nms-scene-equal", "powerboxes R-tree", None, partial(one_scene, equal_boxes)),
    Job("nms-scene-mixed", "powerboxes R-tree", None, partial(one_scene, mixed_boxes)),
]
