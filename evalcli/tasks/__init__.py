"""One module per command. They are imported on demand, so that a run pays only for its own."""

from importlib import import_module
from typing import TYPE_CHECKING

from evalcli.errors import InputError, nearest

if TYPE_CHECKING:
    from evalcli.tasks.task import Task

COMMANDS = {
    "accuracy": "accuracy.task:Accuracy",
    "mean-iou": "segmentation.mean_iou:MeanIou",
    "panoptic": "panoptic.task:Panoptic",
    "viterbi": "tagging.viterbi:Viterbi",
    "nms": "detection.nms:Nms",
    "mean-ap": "detection.mean_ap:MeanAp",
    "span-f1": "tagging.span_f1:SpanF1",
}


def task_type(command: str) -> "type[Task]":
    if command not in COMMANDS:
        raise InputError(f"There is no command {command!r}. {nearest(command, COMMANDS)}")
    module, _, name = COMMANDS[command].partition(":")
    task: type[Task] = getattr(import_module(f"{__name__}.{module}"), name)
    return task
