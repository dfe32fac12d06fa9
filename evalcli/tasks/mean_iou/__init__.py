"""Intersection over union of segmentation masks."""

from evalcli.tasks.mean_iou.task import MeanIou

__all__ = ["MeanIou"]
