from evalcli.ragged import Array

def overlapping(
    boxes: Array, order: Array, objects: Array, crowd: Array, starts: Array, counts: Array, least: float, /
) -> tuple[Array, Array, Array]: ...
def claim(
    offsets: Array, objects: Array, ious: Array, counted: Array, shared: Array, thresholds: Array, /
) -> Array: ...
def average_precision(
    offsets: Array,
    images: Array,
    flags: Array,
    outcomes: Array,
    weights: Array,
    objects: Array,
    levels: Array,
    /,
) -> Array: ...
def soft_nms(
    boxes: Array, scores: Array, offsets: Array, threshold: float, sigma: float, floor: float, /
) -> Array: ...
