from collections.abc import Callable

from evalcli.ragged import Array

# By instruction set. (labels, predictions) gives int64 rows of image, label, prediction and count.
paths: dict[str, Callable[[Array, Array], bytes]]
