"""From named columns to checked batches. Each command has a resolver, imported on demand."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from evalcli.inputs.reading import Reading, Resolver

RESOLVERS = {
    "accuracy": "classification.resolve",
    "mean-iou": "masks.resolve",
    "viterbi": "tags.emissions",
    "nms": "boxes.resolve",
    "mean-ap": "boxes.resolve",
    "span-f1": "tags.resolve",
}


def resolve(command: str, settings: Any, by: Sequence[str] = ()) -> Reading:
    """Do all the looking and guessing. The batches will carry those of the columns `by` that exist."""
    reading: Reading = import_module(f"{__name__}.{RESOLVERS[command]}").resolve(
        Resolver(command, settings, by), settings
    )
    return reading
