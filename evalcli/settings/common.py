"""The settings that several commands share."""

from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from evalcli.errors import InputError, nearest
from evalcli.options import option

YES_NO = ("yes", "no")
READ_KEYS = {  # with their values, unless any will do
    "format": (),
    "files": (),
    "header": YES_NO,
    "delimiter": ("comma", "semicolon", "tab", "bar", "space"),
    "quotes": YES_NO,
    "ids": YES_NO,
    "key": (),
    "order": ("name", "number"),
    "sets": ("flags", "lists"),
    "joined": ("comma", "semicolon", "bar", "space", "no"),
    "annotator": (),
    "model": (),
}
Labels: TypeAlias = Annotated[Any, option("The true labels.", path="data")]
Classes: TypeAlias = Annotated[
    Any, option("Class names in id order: one a line, or a config.json with id2label.", "FILE", path="data")
]
Lengths: TypeAlias = Annotated[Any, option("The real length of each padded row.", path="data")]
Images: TypeAlias = Annotated[
    str | None, option("The folder of images, to draw the worst in the --html report.", "DIR", path="read")
]
Share: TypeAlias = Annotated[float, Meta(gt=0, le=1)]
AtPrecision: TypeAlias = Annotated[
    Share | None, option("Find the score threshold with the best recall at this precision or more.", "P")
]
AtRecall: TypeAlias = Annotated[
    Share | None, option("Find the score threshold with the best precision at this recall or more.", "R")
]
OnInvalid: TypeAlias = Annotated[
    Literal["error", "skip"],
    option("Whether unlabelled rows and bad boxes are an error, or skipped and counted."),
]
OnDuplicate: TypeAlias = Annotated[
    Literal["error", "first"], option("Whether a repeated id is an error, or its first row counts.")
]


class TaskSettings(Struct, kw_only=True, frozen=True):
    """A command's own settings. Its first field of its own is the command's argument.

    What can be checked without opening a file is checked in `__post_init__`, raising `InputError`.
    """

    labels: Labels = None
    classes: Classes = None
    ids: Annotated[
        Any, option("Score only the samples that it lists: an id a line, or a table.", "FILE", path="data")
    ] = None
    column: Annotated[dict[str, str], option("Use this column for a role.", "ROLE=NAME")] = {}
    labels_column: Annotated[dict[str, str], option("As --column, in the labels' table.", "ROLE=NAME")] = {}
    read: Annotated[
        dict[str, str],
        option(
            f"Overrule how files are read, such as labels.header=no: {', '.join(READ_KEYS)}.",
            "[INPUT.]KEY=VALUE",
        ),
    ] = {}

    def __post_init__(self) -> None:
        for name, value in self.read.items():
            if (key := name.rpartition(".")[2]) not in READ_KEYS:
                raise InputError(f"--read has no key {key!r}. {nearest(key, READ_KEYS)}")
            character = key in ("delimiter", "joined") and len(value) == 1
            if READ_KEYS[key] and value.lower() not in READ_KEYS[key] and not character:
                raise InputError(f"--read {name} is {value!r}. {nearest(value, READ_KEYS[key])}")

    def implied(self) -> dict[str, Any]:
        """The values that some settings take when they are None."""
        return {}
