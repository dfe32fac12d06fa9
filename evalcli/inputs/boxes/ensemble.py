"""Several models' detections, as one input."""

from collections.abc import Sequence

import numpy as np

from evalcli.columns import concat_column
from evalcli.formats.boxes.table import place_in
from evalcli.ragged import Array, Ragged
from evalcli.samples import Boxes


def pooled(models: Sequence[Boxes]) -> Boxes:
    """In each image, model after model. Boxes keep their format if all have the same."""
    order = np.argsort(np.concatenate([each.images for each in models]), kind="stable")
    counts, offsets = (
        [len(each.images) for each in models],
        np.sum([each.rows.offsets for each in models], axis=0),
    )
    alike = len({(each.format, each.scale is None) for each in models}) == 1
    filled = [each for each in models if len(each.images)] or models[:1]
    roles = set.intersection(*(set(each.columns) for each in filled))
    columns = {role: concat_column([each.columns[role].values for each in filled]) for role in roles}

    def floats(parts: Sequence[Array]) -> Array:
        return np.concatenate(parts, dtype=np.float64)

    columns["box"] = floats([each.rows.values if alike else each.xywh for each in models])
    columns["scores"] = floats([each.values("scores") for each in models])
    columns["model"] = np.repeat(np.arange(len(models)), counts)
    if any("area" in each.columns for each in filled):
        columns["area"] = floats([each.areas for each in models])

    def where(row: int) -> str:
        model, place = place_in(counts, int(order[row]))
        return models[model].where(place)

    return Boxes(
        {role: Ragged(column[order], offsets) for role, column in columns.items()},
        models[0].format if alike else "xywh",
        all(each.stated for each in models),
        models[0].scale if alike else None,
        where,
        derived=not alike or any(each.derived for each in models),
    )
