from collections.abc import Callable

from evalcli.ragged import Array

# By instruction set. (emissions, starts, offsets, *crf), then (paths, losses) to fill.
paths: dict[str, Callable[[Array, Array, Array, Array, Array, Array, Array, Array], None]]
