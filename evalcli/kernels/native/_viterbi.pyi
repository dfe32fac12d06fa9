from collections.abc import Callable

from evalcli.ragged import Array

# By instruction set. (emissions, starts, offsets, order, *crf), then (paths, scores) to fill.
paths: dict[str, Callable[[Array, Array, Array, Array, Array, Array, Array, Array, Array], None]]
