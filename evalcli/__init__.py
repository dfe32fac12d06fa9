"""Evaluate classification, segmentation, detection and tagging models from saved predictions."""

from importlib import import_module
from typing import Any

from evalcli.errors import EvalError, InputError, ResourceError
from evalcli.version import __version__

_FUNCTIONS = ("accuracy", "compare", "mean_ap", "mean_iou", "merge", "nms", "panoptic", "span_f1", "viterbi")
_METRICS = ("Accuracy", "MeanAP", "MeanIoU", "Panoptic", "SpanF1")
_MODULES = dict.fromkeys(_FUNCTIONS, "api.functions") | dict.fromkeys(_METRICS, "api.metrics")
_MODULES["Result"] = "result"

__all__ = ["EvalError", "InputError", "ResourceError", "__version__", *_MODULES]


def __getattr__(name: str) -> Any:
    # On demand, so that the command line can set up the process before NumPy loads.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
