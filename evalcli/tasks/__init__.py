"""One module per command. They are imported on demand, so that a run pays only for its own."""

from importlib import import_module
from typing import TYPE_CHECKING

from evalcli.errors import InputError, nearest

if TYPE_CHECKING:
    from evalcli.tasks.task import Task

COMMANDS = {
    "accuracy": "Accuracy",
    "mean-iou": "MeanIou",
    "viterbi": "Viterbi",
    "nms": "Nms",
    "mean-ap": "MeanAp",
    "span-f1": "SpanF1",
}


def task_type(command: str) -> "type[Task]":
    if command not in COMMANDS:
        raise InputError(f"There is no command {command!r}. {nearest(command, COMMANDS)}")
    module = import_module(f"{__name__}.{command.replace('-', '_')}")
    task: type[Task] = getattr(module, COMMANDS[command])
    return task
