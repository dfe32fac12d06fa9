"""Evaluate classification, segmentation, detection and tagging models from saved predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalcli.errors import EvalError, InputError, ResourceError
from evalcli.version import __version__

if TYPE_CHECKING:
    from evalcli.api import accuracy, compare, mean_ap, mean_iou, merge, nms, panoptic, span_f1, viterbi
    from evalcli.result import Result

__all__ = ["EvalError", "InputError", "ResourceError", "Result", "__version__"]
__all__ += ["accuracy", "compare", "mean_ap", "mean_iou", "merge", "nms", "panoptic", "span_f1", "viterbi"]


def __getattr__(name: str) -> Any:
    # On demand, so that the command line can set up the process before NumPy loads.
    if name in __all__:
        return getattr(import_module("evalcli.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
