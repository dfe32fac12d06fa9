from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import workloads
from harness import Job, Race, cached, peer
from workloads import Array, clustered_boxes, equal_boxes, mixed_boxes, separate_boxes

Maker = Callable[[int, int, int], Array]


def many_images(make: Maker, images: int, scale: int) -> Race:
    images *= scale

    def write(folder: Path) -> None:
        workloads.save_parts(folder / "boxes.npy", images, (make(100, 1000, s) for s in range(images // 100)))
        np.save(folder / "lengths.npy", np.full(images, 1000))

    folder = cached(f"{make.__name__}-{images}x1000", write)
    return Race(
        ["nms", folder / "boxes.npy", "--lengths", folder / "lengths.npy"],
        peer("powerboxes_nms", folder / "boxes.npy"),
    )


def interleaved(scale: int) -> Race:
    """The clustered images as a Parquet row for each box, with each image's rows all over the file."""
    images = 5000 * scale

    def write(folder: Path) -> None:
        boxes = np.load(many_images(clustered_boxes, 5000, 1).arguments[1])
        names = ["x1", "y1", "x2", "y2", "score"]
        schema = pa.schema([("image_id", pa.int64()), *((name, pa.float32()) for name in names)])
        with pq.ParquetWriter(folder / "boxes.parquet", schema, use_dictionary=False) as writer:
            for turn in np.split(boxes, 10 * scale, axis=1):
                columns = np.tile(turn.transpose(2, 1, 0), scale).reshape(5, -1)
                writer.write_table(pa.table([np.arange(columns.shape[1]) % images, *columns], schema=schema))

    folder = cached(f"interleaved-{images}x1000", write)
    return Race(["nms", folder / "boxes.parquet"], many_images(clustered_boxes, 5000, 1).peer)


def one_scene(make: Maker, scale: int) -> Race:
    """A scene is suppressed as a whole, so memory grows with `scale`."""
    boxes = 200_000 * scale
    folder = cached(f"{make.__name__}-{boxes}", lambda to: np.save(to / "boxes.npy", make(1, boxes, 0)[0]))
    return Race(["nms", folder / "boxes.npy"], peer("powerboxes_nms", folder / "boxes.npy"))


def rotated_scene(scale: int) -> Race:
    """The clustered scene as centre, size, degrees and score. The angle drifts across it."""
    boxes = 200_000 * scale

    def write(folder: Path) -> None:
        x1, y1, x2, y2, scores = clustered_boxes(1, boxes)[0].astype(np.float64).T
        angles = ((x1 + y2) / 20 + np.random.default_rng(0).normal(0, 4, boxes)) % 180
        np.save(folder / "boxes.npy", np.c_[(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, angles, scores])

    path = cached(f"rotated-{boxes}", write) / "boxes.npy"
    return Race(
        ["nms", path, "--iou-type", "rotated", "--angle-unit", "degrees"], peer("powerboxes_nms", path)
    )


JOBS = [
    Job("nms-images", "powerboxes", 0.5, partial(many_images, clustered_boxes, 5000)),
    Job("nms-scene", "powerboxes R-tree", 0.6, partial(one_scene, clustered_boxes)),
    Job("nms-scene-rotated", "powerboxes R-tree", 0.9, rotated_scene),
    Job("nms-images-interleaved", "powerboxes", None, interleaved),
    Job("nms-images-equal", "powerboxes", None, partial(many_images, equal_boxes, 1000)),
    Job("nms-images-separate", "powerboxes", None, partial(many_images, separate_boxes, 1000)),
    Job("nms-scene-separate", "powerboxes R-tree", None, partial(one_scene, separate_boxes)),
    Job("nms-scene-equal", "powerboxes R-tree", None, partial(one_scene, equal_boxes)),
    Job("nms-scene-mixed", "powerboxes R-tree", None, partial(one_scene, mixed_boxes)),
]
