"""Scoring detections, and soft NMS. These run on the CPU whatever the device: natively, or else on NumPy."""

from evalcli.kernels.optional import load_native

native = load_native("evalcli.kernels.detection._detection")
