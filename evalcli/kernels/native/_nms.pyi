from collections.abc import Callable

from evalcli.ragged import Array

# By instruction set. (boxes, scores, classes, offsets, threshold, kept) gives how much of kept it filled.
paths: dict[str, Callable[[Array, Array, Array, Array, float, Array], int]]
