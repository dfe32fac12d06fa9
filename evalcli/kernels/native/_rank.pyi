from collections.abc import Callable

from evalcli.ragged import Array

# By instruction set. (scores, labels, earlier_wins, later_wins), then (rank, tied, top) to fill.
paths: dict[str, Callable[[Array, Array, bool, bool, Array, Array, Array], None]]
