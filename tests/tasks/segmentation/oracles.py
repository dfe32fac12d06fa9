"""Seeded volumes, and their figures by the plainest reading of each definition."""

import math
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist


def blobs(rng, shape, classes):
    """Smooth regions that reach the border, with a few specks. Some classes may be absent."""
    fields = ndimage.gaussian_filter(rng.normal(size=(classes, *shape)), (0, *[1.5] * len(shape)))
    fields[1:][rng.random(classes - 1) < 0.2] = -9
    specks = rng.random(shape) < rng.choice([0, 0.02])
    return np.where(specks, 0, fields.argmax(axis=0)).astype(np.uint8)


def near(rng, truth, classes):
    """A prediction: mostly the truth, shifted, and sometimes without a class or with an invented one."""
    other = blobs(rng, truth.shape, classes)
    found = np.where(blobs(rng, truth.shape, 4) == 1, other, np.roll(truth, 1, rng.integers(truth.ndim)))
    return np.where(found == rng.integers(1, 3 * classes), 0, found).astype(np.uint8)


def save_nifti(path, values, spacing=(1, 1, 1), affine=None, kind=nibabel.Nifti1Image):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(
        kind(values, np.diag([*spacing, 1.0]) if affine is None else affine, dtype=values.dtype), path
    )
    return str(path)


def surface_figures(true, found, spacing, tolerance):
    """Of two flagged masks, from every pair of surface voxels. None if both are empty."""
    if not (true.any() and found.any()):
        return {"hd95": math.inf, "assd": math.inf, "surface_dice": 0} if (true | found).any() else None
    table = cdist(*(np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing for mask in (true, found)))
    directed = table.min(axis=1), table.min(axis=0)
    both = np.concatenate(directed)
    hd95 = max(np.percentile(each, 95) for each in directed)
    return {"hd95": hd95, "assd": both.mean(), "surface_dice": np.mean(both <= tolerance)}


def overlap_figures(true, found):
    shared, either = (true & found).sum(), (true | found).sum()
    return {"case_dice": 2 * shared / (shared + either), "case_iou": shared / either} if either else None


def band(mask):
    width = max(1, round(0.02 * math.hypot(*mask.shape)))
    return mask & ~ndimage.binary_erosion(mask, np.ones((2 * width + 1,) * 2))


def finite_mean(values):
    values = [value for value in values if value is not None and math.isfinite(value)]
    return sum(values) / len(values) if values else None
