"""Small seeded jobs for mean-iou and panoptic."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tifffile
from PIL import Image

from tests.tasks.panoptic import scenes
from tests.tasks.segmentation.oracles import blobs, near, save_nifti

IMAGES = 24
CLASSES = 6
SITES = [["day", "night", "dusk"][site] for site in np.random.default_rng(0).integers(3, size=IMAGES)]


def masks(model):
    """Labels and predictions. The last class occurs only late, and one image is wholly ignored."""
    rng, noise = np.random.default_rng(0), np.random.default_rng(1 + model)
    labels = rng.integers(CLASSES - 1, size=(IMAGES, 3, 4)).repeat(4, axis=1).repeat(4, axis=2)
    labels[-5:, :4, :4] = CLASSES - 1
    wrong = noise.random(labels.shape) < noise.uniform(0, 0.5, (IMAGES, 1, 1))
    predictions = np.where(wrong, noise.integers(CLASSES - 1, size=labels.shape), labels)
    labels[rng.random(labels.shape) < 0.05] = labels[7] = 255
    return labels.astype(np.uint8), predictions.astype(np.uint8)


def rows_of(part, parts):
    return slice(IMAGES * part // parts, IMAGES * (part + 1) // parts)


def made(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def two_folders(folder, model):
    return folder / "labels", folder / f"model-{model}"


def with_sites(folder, ids, labels, predictions):
    """Masks have no columns, so `--by site` reads a side table."""
    (folder / "sites.csv").write_text("id,site\n" + "".join(map("{},{}\n".format, ids, SITES)))
    files = {"predictions": predictions, "labels": labels, "by_table": folder / "sites.csv"}
    return "mean-iou", {name: str(path) for name, path in files.items()} | {"num_classes": CLASSES}


def png(folder, parts, model=0):
    """The parts are nested folders, of the predictions alone."""
    ids, (labels, predictions) = [f"street_{index:02}" for index in range(IMAGES)], two_folders(folder, model)
    true, predicted = masks(model)
    for part in range(parts):
        for index in range(IMAGES)[rows_of(part, parts)]:
            Image.fromarray(true[index]).save(made(labels) / f"{ids[index]}.png")
            Image.fromarray(predicted[index]).save(made(predictions / f"part-{part}") / f"{ids[index]}.png")
    return with_sites(folder, ids, labels, predictions)


def npy(folder, parts, model=0):
    for target, stack in zip(two_folders(folder, model), masks(model), strict=True):
        for part in range(parts):
            np.save(made(target) / f"part-{part:02}.npy", stack[rows_of(part, parts)])
    return with_sites(folder, range(IMAGES), *two_folders(folder, model))


def parquet(folder, parts, model=0):
    labels, predictions = masks(model)
    table = pa.table(
        {"id": range(IMAGES), "site": SITES, "label": labels.tolist(), "prediction": predictions.tolist()}
    )
    target = made(folder / f"model-{model}")
    for part in range(parts):
        pq.write_table(table[rows_of(part, parts)], target / f"part-{part:02}.parquet")
    return "mean-iou", {"predictions": str(target), "num_classes": CLASSES}


def nifti(folder, parts, model=0):
    rng, noise, (labels, predictions) = (
        *map(np.random.default_rng, (0, 1 + model)),
        two_folders(folder, model),
    )
    ids = [f"case_{index:02}" for index in range(IMAGES)]
    for part in range(parts):
        for id in ids[rows_of(part, parts)]:
            true, spacing = blobs(rng, rng.integers(4, 9, 3), CLASSES), rng.uniform(0.5, 3, 3)
            save_nifti(labels / f"{id}.nii.gz", true, spacing)
            save_nifti(predictions / f"part-{part}/{id}.nii.gz", near(noise, true, CLASSES), spacing)
    command, settings = with_sites(folder, ids, labels, predictions)
    return command, settings | {"surface_tolerance": 2, "region": {"core": "1+2", "rest": "2+4+5"}}


def binary_tiff(folder, parts, model=0):
    """Stacks of probabilities, with an image on each page."""
    labels, predictions = (side < 2 for side in masks(model))
    shares = np.float32(0.6 * predictions + 0.4 * np.random.default_rng(model).random(labels.shape))
    for target, stack in zip(two_folders(folder, model), (labels * np.uint8(255), shares), strict=True):
        for part in range(parts):
            pages = stack[rows_of(part, parts)]
            tifffile.imwrite(made(target) / f"part-{part:02}.tif", pages, photometric="minisblack")
    command, settings = with_sites(folder, range(IMAGES), *two_folders(folder, model))
    del settings["num_classes"]
    return command, settings | {"preset": "binary", "decision_threshold": 0.33, "boundary": True}


def panoptic_pairs(model):
    rng, noise = np.random.default_rng(0), np.random.default_rng(1 + model)
    return [scenes.random_pair(rng, noise) for _ in range(IMAGES)]


def panoptic_json(folder, parts, model=0):
    """The parts are JSONs of the predictions, each with its folder. One true area is wrong."""
    truth, found = zip(*panoptic_pairs(model), strict=True)
    next(each for own in truth[9:] for each in own.segments if not each["iscrowd"])["area"] += 1
    images = [{"id": id, "site": site} for id, site in enumerate(SITES)]
    labels = scenes.write_side(folder / "gt.json", truth, images=images, categories=scenes.CATEGORIES)
    for part in range(parts):
        rows = rows_of(part, parts)
        scenes.write_side(folder / f"model-{model}-{part}.json", found[rows], range(IMAGES)[rows])
    return "panoptic", {"predictions": str(folder / f"model-{model}-*.json"), "labels": labels}


def panoptic_npy(folder, parts, model=0):
    for target, stack in zip(
        two_folders(folder, model), scenes.as_arrays(panoptic_pairs(model))[::-1], strict=True
    ):
        for part in range(parts):
            np.save(made(target) / f"part-{part:02}.npy", stack[rows_of(part, parts)])
    files = with_sites(folder, range(IMAGES), *two_folders(folder, model))[1]
    del files["num_classes"]
    return "panoptic", files | scenes.KINDS | {"crowd_instance": 0}


CASES = {"mean-iou-png": png, "mean-iou-npy": npy, "mean-iou-parquet": parquet}
CASES |= {"mean-iou-nifti": nifti, "mean-iou-binary-tiff": binary_tiff}
CASES |= {"panoptic-json": panoptic_json, "panoptic-npy": panoptic_npy}
