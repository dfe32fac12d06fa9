"""From named columns to checked batches. Each command has a resolver, imported on demand."""

from importlib import import_module

from evalcli.inputs.reading import Reading, Resolver

RESOLVERS = {
    "accuracy": "classification.resolve",
    "mean-iou": "masks.resolve",
    "panoptic": "panoptic.resolve",
    "viterbi": "tags.emissions",
    "nms": "boxes.resolve",
    "mean-ap": "boxes.resolve",
    "span-f1": "tagging",
}


def resolve(resolver: Resolver) -> Reading:
    """Do all the looking and guessing."""
    family = import_module(f"{__name__}.{RESOLVERS[resolver.command]}")
    if resolver.settings.ids is not None:
        from evalcli.inputs.selection import Selection

        resolver.listed = Selection(resolver)
    reading: Reading = family.resolve(resolver, resolver.settings)
    return reading
