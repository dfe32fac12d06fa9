from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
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


def one_scene(make: Maker, scale: int) -> Race:
    """A scene is suppressed as a whole, so memory grows with `scale`."""
    boxes = 200_000 * scale
    folder = cached(f"{make.__name__}-{boxes}", lambda to: np.save(to / "boxes.npy", make(1, boxes, 0)[0]))
    return Race(["nms", folder / "boxes.npy"], peer("powerboxes_nms", folder / "boxes.npy"))


JOBS = [
    Job("nms-images", "powerboxes", 0.5, partial(many_images, clustered_boxes, 5000)),
    Job("nms-scene", "powerboxes R-tree", 0.6, partial(one_scene, clustered_boxes)),
    Job("nms-images-separate", "powerboxes", None, partial(many_images, separate_boxes, 1000)),
    Job("nms-scene-separate", "powerboxes R-tree", None, partial(one_scene, separate_boxes)),
    Job("nms-scene-equal", "powerboxes R-tree", None, partial(one_scene, equal_boxes)),
    Job("nms-scene-mixed", "powerboxes R-tree", None, partial(one_scene, mixed_boxes)),
]
