"""hd95 and assd of the NIfTI files in PREDICTIONS against those in LABELS, for classes 1 to CLASSES."""

import json
import sys
from pathlib import Path

import nibabel
import numpy as np
from scipy.spatial import KDTree


def surface(mask, spacing):
    """The voxels with a face outside the mask, in millimetres, found within its bounding box."""
    spans = [np.flatnonzero(mask.any(axis=others))[[0, -1]] for others in ((1, 2), (0, 2), (0, 1))]
    mask = np.pad(mask[tuple(slice(first, last + 1) for first, last in spans)], 1)
    inner = mask[2:, 1:-1, 1:-1] & mask[:-2, 1:-1, 1:-1] & mask[1:-1, 2:, 1:-1] & mask[1:-1, :-2, 1:-1]
    inner &= mask[1:-1, 1:-1, 2:] & mask[1:-1, 1:-1, :-2]
    return (np.argwhere(mask[1:-1, 1:-1, 1:-1] & ~inner) + [first for first, _ in spans]) * spacing


figures = []
for path in sorted(Path(sys.argv[2]).iterdir()):
    images = nibabel.load(path), nibabel.load(Path(sys.argv[1], path.name))
    volumes = [np.asanyarray(image.dataobj).T for image in images]  # in the order of their memory
    spacing = np.array(images[0].header.get_zooms()[::-1], np.float64)
    for id in range(1, int(sys.argv[3]) + 1):
        true, found = (surface(volume == id, spacing) for volume in volumes)
        pairs = (true, found), (found, true)
        directed = [KDTree(to, balanced_tree=False).query(points, workers=-1)[0] for points, to in pairs]
        figures.append([max(np.percentile(each, 95) for each in directed), np.concatenate(directed).mean()])
print(json.dumps(dict(zip(("hd95", "assd"), np.mean(figures, axis=0).tolist(), strict=True))))
