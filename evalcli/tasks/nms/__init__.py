"""Non-maximum suppression, scored against labels if there are any."""

from evalcli.tasks.nms.task import Nms

__all__ = ["Nms"]
