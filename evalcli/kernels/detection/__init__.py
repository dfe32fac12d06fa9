"""Scoring detections, and all suppression but the plainest. They run on the CPU, natively or on NumPy."""

from evalcli.optional import load_native

native = load_native("evalcli.kernels.detection._detection")
