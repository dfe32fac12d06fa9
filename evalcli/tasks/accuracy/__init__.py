"""Top-k accuracy, and precision, recall and F1 for each class."""

from evalcli.tasks.accuracy.task import Accuracy

__all__ = ["Accuracy"]
