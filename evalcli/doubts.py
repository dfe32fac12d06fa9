"""The names of doubts, which are a contract, and the settings that act on them."""

from collections.abc import Iterable
from typing import Annotated, Literal, TypeAlias, get_args

from msgspec import Struct

from evalcli.errors import InputError, nearest
from evalcli.options import option
from evalcli.result import Doubt

Name: TypeAlias = Literal[
    "header", "quotes", "empty-file", "table-log",  # files
    "unused-column", "row-order", "own-labels", "class-order", "class-names",  # any command
    "one-score", "own-prediction", "ranked", "unknown-classes", "unnormalised", "equal-scores",  # classifiers
    "threshold", "multi-label", "empty-rows",
    "ignored-255", "predicted-255", "object-255", "mask-scores", "nodata",  # masks
    "spacing", "axis-order", "one-side-empty",
    "segment-areas", "extra-images", "image-axes", "void-255",  # panoptic
    "box-format", "box-units", "score-position", "image-ids", "missing-images", "masks-as-boxes",  # boxes
    "class-offset", "file-per-class", "several-runs", "data-set", "keypoints", "rotated-boxes", "lvis",
    "tokens", "padding", "unused-scores",  # tags
    "offsets", "offset-units", "inclusive-ends", "span-text", "span-space",  # entities
    "limit-range", "unlike-settings",  # gates and comparisons
]  # fmt: skip
NAMES: tuple[str, ...] = get_args(Name)
SPELT_ALIKE = "Names such as {} differ only in spelling, and count as different classes."


# How a result can look. Some doubts stand only then.
Outcome: TypeAlias = Literal["perfect", "poor"]


def doubt(name: Name, message: str, remedy: str = "") -> Doubt:
    """Without a `remedy`, all that the user can do is to accept it."""
    return Doubt(name, message, remedy or f"--accept {name}")


class Strictness(Struct, kw_only=True, frozen=True):
    strict: Annotated[bool, option("Exit 2 on any doubt about how the input was read.")] = False
    accept: Annotated[tuple[str, ...], option("Settle the doubt of this name; can be repeated.", "NAME")] = ()

    def __post_init__(self) -> None:
        for name in self.accept:
            if name not in NAMES:
                raise InputError(f"--accept: there is no doubt {name!r}. {nearest(name, NAMES)}")

    def check(self, doubts: Iterable[Doubt]) -> None:
        """With `strict`, refuse the doubts that were not accepted."""
        standing = [doubt for doubt in doubts if doubt.name not in self.accept]
        if self.strict and standing:
            lines = (f"[{doubt.name}] {doubt.message} Remedy: {doubt.remedy}" for doubt in standing)
            head = "--strict refuses an input in doubt. Apply each remedy, or --accept the doubt by name."
            raise InputError("\n".join([head, *lines]))
