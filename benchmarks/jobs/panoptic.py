import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from harness import Job, Race, cached, peer
from PIL import Image, ImageDraw

IMAGES, WIDTH, HEIGHT = 2000, 640, 480
THINGS, CLASSES = 80, 133
SIDES = ["truth", "predictions"]


def scene(seed: int) -> list[tuple[Image.Image, list[dict[str, Any]]]]:
    """Each side's PNG and segments: some stuff and up to 20 things, with ragged outlines and random ids."""
    rng = np.random.default_rng(seed)
    stuff = rng.choice(np.arange(THINGS, CLASSES), rng.integers(2, 7), replace=False)
    classes = [*stuff.tolist(), *rng.choice(rng.integers(THINGS, size=4), rng.integers(1, 21)).tolist()]
    angles, outlines = np.linspace(0, 2 * np.pi, 60, endpoint=False), []
    for category in classes:
        radius = rng.uniform(200, 400) if category >= THINGS else np.exp(rng.uniform(2.5, 4.8))
        radii = radius * np.exp(np.convolve(rng.normal(0, 0.08, 64), np.ones(5), "valid"))
        outlines.append(rng.uniform(0, [WIDTH, HEIGHT]) + (radii * [np.cos(angles), np.sin(angles)]).T)
    sides = []
    for noise in (0, 1):
        places = Image.new("L", (WIDTH, HEIGHT))
        for place, outline in enumerate(outlines, 1):
            if rng.random() >= 0.1 * noise:
                moved = outline + noise * (rng.normal(0, 3, 2) + rng.normal(0, 1.5, outline.shape))
                ImageDraw.Draw(places).polygon(moved.ravel().tolist(), fill=place)
        ids = np.append(0, 1 + rng.choice(2**24 - 1, len(classes), replace=False))
        segments = [
            {
                "id": id,
                "category_id": 1 + (int(rng.integers(CLASSES)) if rng.random() < 0.1 * noise else category),
                "iscrowd": int(not noise and category < THINGS and rng.random() < 0.02),
                "area": area,
            }
            for id, category, area in zip(ids[1:].tolist(), classes, places.histogram()[1:], strict=False)
            if area
        ]
        places.putpalette((ids[:, None] >> [0, 8, 16] & 255).astype(np.uint8).tobytes())
        sides.append((places.convert("RGB"), segments))
    return sides


def save(folder: Path, side: str, annotations: list[dict[str, Any]]) -> None:
    images = [{"id": row["image_id"], "width": WIDTH, "height": HEIGHT} for row in annotations]
    categories = [{"id": id + 1, "name": f"class {id}", "isthing": int(id < THINGS)} for id in range(CLASSES)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / f"{side}.json").write_text(json.dumps(document))


def write(folder: Path) -> None:
    annotations: dict[str, list[dict[str, Any]]] = {side: [] for side in SIDES}
    for seed in range(IMAGES):
        for side, (image, segments) in zip(SIDES, scene(seed), strict=True):
            (folder / side).mkdir(exist_ok=True)
            image.save(folder / side / f"{seed:012}.png")
            annotations[side].append(
                {"image_id": seed, "file_name": f"{seed:012}.png", "segments_info": segments}
            )
    for side in SIDES:
        save(folder, side, annotations[side])


def from_png(scale: int) -> Race:
    usual = cached("panoptic-png", write)

    def repeat(folder: Path) -> None:
        """Each copy has images of its own, which are hard links."""
        for side in SIDES:
            (folder / side).mkdir()
            rows, copies = json.loads((usual / f"{side}.json").read_text())["annotations"], []
            for id, row in enumerate(rows * scale):
                os.link(usual / side / row["file_name"], folder / side / f"{id:012}.png")
                copies.append(row | {"image_id": id, "file_name": f"{id:012}.png"})
            save(folder, side, copies)

    folder = usual if scale == 1 else cached(f"panoptic-png-x{scale}", repeat)
    truth, predictions = (folder / f"{side}.json" for side in SIDES)
    return Race(["panoptic", predictions, "--labels", truth], peer("hotcoco_panoptic", truth, predictions))


JOBS = [Job("panoptic-png", "hotcoco", 0.9, from_png)]
