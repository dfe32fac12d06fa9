from evalcli.ragged import Array

def overlapping(
    boxes: Array, order: Array, objects: Array, crowd: Array, starts: Array, counts: Array, least: float, /
) -> tuple[Array, Array, Array]: ...
def assign(detections: Array, objects: Array, shared: Array, /) -> Array: ...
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
def best_first(groups: Array, scores: Array, group_count: int, offsets: Array, turns: Array, /) -> Array: ...
def measure(text: Array, offsets: Array, shapes: Array, /) -> tuple[Array, Array]: ...
def shared_pixels(
    text: Array, offsets: Array, rows: Array, other_text: Array, other_offsets: Array, other_rows: Array, /
) -> Array: ...
def paired_iou(quads: Array, rows: Array, others: Array, other_rows: Array, crowd: Array, /) -> Array: ...
def quad_nms(quads: Array, order: Array, offsets: Array, threshold: float, /) -> Array: ...
def cluster(
    boxes: Array, scores: Array, offsets: Array, threshold: float, /
) -> tuple[Array, Array, Array]: ...
def placed(values: Array, labelled: Array, /) -> tuple[Array, Array]: ...
def exponents(
    points: Array,
    rows: Array,
    others: Array,
    boxes: Array,
    areas: Array,
    owners: Array,
    variances: Array,
    least: float,
    /,
) -> tuple[Array, Array]: ...
