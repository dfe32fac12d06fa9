"""Jobs that give each setting of panoptic a value, for the contract suite."""

import json
from pathlib import Path

from tests.tasks.panoptic.scenes import CATEGORIES, KINDS, as_arrays, random_pair, write


def documents(rng):
    predictions, labels = write("", [random_pair(rng) for _ in range(24)])
    return {
        "predictions": predictions,
        "labels": labels,
        "prediction_folder": str(Path("pred").rename("ours")),
        "label_folder": str(Path("gt").rename("theirs")),
        "prediction_map": {2: 5},
        "areas": "pixels",
        "on_mismatch": "allow",
        "merge_stuff": "predictions",
    }


def arrays(rng, two_tables, rows):
    Path("categories.json").write_text(json.dumps(CATEGORIES))
    tables = two_tables("predictions", "prediction", *as_arrays([random_pair(rng) for _ in range(rows)]))
    return (
        tables
        | KINDS
        | {"classes": "categories.json", "void": "unlisted", "crowd_instance": 0, "spatial_axes": 2}
    )
