"""Average precision of detections, under the COCO or the VOC protocol."""

from evalcli.tasks.mean_ap.task import MeanAp

__all__ = ["MeanAp"]
