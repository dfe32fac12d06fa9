"""What readers give to tasks: a `Spec`, and checked batches that have one form for each family of input."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, cast

import numpy as np
from msgspec import Struct

from evalcli.columns import Column, Columns, to_host
from evalcli.kernels.backend import Crf
from evalcli.kernels.detection.geometry import to_xywh, to_xyxy
from evalcli.kernels.digest import digest, digest_unordered
from evalcli.ragged import Array, Ragged, Strings, by_sequence
from evalcli.result import Doubt

if TYPE_CHECKING:
    from evalcli.schemes import TagSet

Where: TypeAlias = Callable[[int], str]  # a value's place in a column -> its file and row
NAMED = -(1 << 62)  # the keys of boxes' classes that nothing declares lie below this
ROUNDING = 1e-6  # by which a classifier's probability may exceed 1
SUM_TOLERANCE = 0.02  # and their sum miss it: beyond any rounding to 16 bits or a few decimals
INDEX = "<index>"  # the column of each box's position in the whole input


class Spec(Struct, frozen=True):
    """All that a task is built from, in plain JSON types (lists, not tuples; text keys).

    It is saved with a state, and only states with equal specs merge. So it holds no path, and nothing that
    depends on which samples were read.
    """

    command: str
    settings: dict[str, Any]  # how to score, with defaults resolved
    classes: list[str] | None = None
    facts: dict[str, Any] = {}  # anything else that the report needs


class Output(NamedTuple):
    """A file of per-sample rows. `rows` runs on a worker; the engine writes them in input order."""

    path: str
    rows: Callable[[Any, Columns], Columns]  # from a batch and what the task observed in it
    format: Literal["table", "conll", "coco"] = "table"
    empty: Columns | None = None  # the columns of a file without rows


class Samples(Struct, frozen=True, kw_only=True):
    """Which samples a batch holds: rows, images or sentences."""

    positions: Array  # (samples,) int64: where each stands in the whole input
    carried: Columns  # any `id` and `file_name`, and the columns to slice on
    counts: Mapping[str, int] = {}  # of what was dropped; added to the result's
    dropped: "Samples | None" = None  # those that were ignored or skipped
    labelled: Array | None = None  # flags, if the labels do not hold every sample
    doubts: Sequence[Doubt] = ()  # complete once the samples have been observed

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def ids(self) -> Column:
        return self.carried.get("id", self.positions)


class Scores(Samples, frozen=True, kw_only=True):
    """A classifier's rows, or the tokens of its sequences end to end."""

    kind: Literal["scores", "binary", "ranked"]
    labels: Array  # (rows,) class ids
    predictions: Array  # (rows, classes) scores, (rows, 1) those of one class, or (rows, k) ids, best first
    where: Where
    confidence: Array | None = None  # (rows,) in the best of ranked classes
    places: Ragged | None = None  # for each sequence, the positions of its tokens
    class_keys: Array | None = None  # what stands for each class, where the ids depend on the predictions
    weights: Array | None = None  # (samples,) float64


class LabelSets(Samples, frozen=True, kw_only=True):
    """A multi-label classifier's rows."""

    labels: Ragged  # each row's class ids, distinct and ascending
    predictions: Ragged | Array  # likewise, or (rows, classes) scores, none of them NaN
    class_keys: Array | None = None  # as for `Scores`
    weights: Array | None = None


class Pixels(NamedTuple):
    values: Array  # (images, pixels) as the file numbers them
    classes: Callable[[Array], Array]  # some of those values -> class ids, negative if ignored


class MaskPair(NamedTuple):
    """A run of equally shaped images."""

    first: int | None  # its place in the batch; None for a slab of the batch's only image
    labels: Pixels
    predictions: Pixels
    shape: tuple[int, ...]  # of each image, with a volume's slices first
    spacing: tuple[float, ...]  # along those axes, if surfaces are measured


class Masks(Samples, frozen=True, kw_only=True):
    pairs: Callable[[], Iterator[MaskPair]]  # decodes one at a time
    usual_values: int  # nearly all are below this


class Boxes(Struct, frozen=True, dict=True):
    """One input's boxes: for each image, a list by role."""

    columns: Mapping[str, Ragged]
    format: str
    stated: bool  # whether a flag or the columns' names say so
    scale: Array | None  # (images, 2): what its coordinates are fractions of
    where: Where
    derived: bool = False  # whether they are only the extents of other shapes

    @property
    def rows(self) -> Ragged:
        return self.columns["box"]

    @cached_property
    def images(self) -> Array:
        return self.rows.owners()

    @property
    def xyxy(self) -> Array:
        """In the file's own units and precision, on its device."""
        return to_xyxy(self.rows.values, self.format)

    @cached_property
    def xywh(self) -> Array:
        """As float64, in pixels where the images' sizes are known."""
        return self.read_as(self.format, slice(None))

    def read_as(self, format: str, rows: Array | slice) -> Array:
        boxes = to_xywh(self.rows.values[rows], format)
        return boxes if self.scale is None else boxes * np.tile(self.scale, 2)[self.images[rows]]

    @property
    def corners(self) -> Array:
        """(boxes, 8) of rotated ones, in the units of `xywh`."""
        return np.ascontiguousarray(self.values("corners"), np.float64).reshape(-1, 8)

    def values(self, role: str) -> Array:
        """On the host; zeros if the input lacks the role."""
        column = self.columns.get(role)
        return np.zeros(len(self.images), int) if column is None else cast(Array, to_host(column.values))

    @cached_property
    def areas(self) -> Array:
        areas = self.xywh[:, 2] * self.xywh[:, 3]
        if "area" not in self.columns:
            return areas
        return np.where(np.isnan(self.values("area")), areas, self.values("area"))


class Searched(NamedTuple):
    """For each image of a federated data set, some classes' keys."""

    absent: Ragged  # those that it is known not to hold
    incomplete: Ragged  # those of which only some objects are labelled


class Instances(Samples, frozen=True, kw_only=True):
    found: Boxes
    truth: Boxes | None
    skipped: Array  # (images,) invalid boxes
    sizes: Array | None  # (images, 2) width and height, NaN if unknown; None if the boxes stay normalised
    names: Mapping[int, str]  # of the classes that nothing declares, by key
    where: Where  # by image
    searched: Searched | None = None
    models: Mapping[str, Boxes] = {}  # of an ensemble, by name. `found` pools them, with each box's `model`


def name_keys(names: Sequence[str]) -> list[int]:
    """Digests, so that states from different images agree on them without knowing each other's names."""
    return [NAMED - 1 - bits for bits in (digest(Strings.of(names)) >> 3).tolist()]


class Tags(Struct, frozen=True):
    """Sequences of tags, as indices into `names`."""

    codes: Ragged
    names: Sequence[str]
    meaning: "TagSet | None" = None  # if entities are scored

    def texts(self) -> Ragged:
        return self.codes.with_values(Strings.of(self.names)[self.codes.values])

    def equals(self, other: "Tags") -> Array:
        """Flags the tokens whose tags have the same name."""
        ids = {name: index for index, name in enumerate(self.names)}
        mine, theirs = (np.array([ids.get(n, -1) for n in tags.names], np.int32) for tags in (self, other))
        return np.asarray(mine.take(self.codes.values) == theirs.take(other.codes.values))

    def digests(self) -> Array:
        """One for each sequence. `O` is most of the tags, so it is left to the length to stand for."""
        marked = np.flatnonzero(np.array([name != "O" for name in self.names], bool).take(self.codes.values))
        places = by_sequence(marked, self.codes.offsets)
        names = digest(Strings.of(self.names)).take(self.codes.values.take(marked))
        return digest(self.codes.lengths, digest_unordered(places, [places.values, names]))


class Sentences(Samples, frozen=True, kw_only=True):
    """The tokens that count."""

    gold: Tags
    predicted: Tags
    where: Where  # by token, in the labels
    words: Ragged | None  # these two only if an output shows them
    lines: Ragged | None
    differing: Array  # (sentences,) tokens that the two sides spell differently
    first_differing: Callable[[], str]
    unscored: Array | None = (
        None  # (sentences,) predicted tags that --tag-map would ignore, and that read as O
    )


class Documents(Samples, frozen=True, kw_only=True):
    """Texts with their entities: rows of (start, stop, type) in ascending order, as int64.

    Spans count characters and are distinct. Entities that are strings may repeat, and span their place
    among the `mentions`.
    """

    gold: Ragged
    predicted: Ragged
    types: Strings  # in order of their names, as the mentions are
    mentions: Strings | None
    text: Strings | None  # null where it is not known
    clues: Ragged  # of both sides' entities as they are listed; see kernels.entities.clues
    differing: Mapping[str, tuple[int, Callable[[], str]]]  # by role: the first row whose stored text differs


class Emissions(Samples, frozen=True, kw_only=True):
    scores: Array  # (rows, tags), of which sequence i has `lengths[i]` from `starts[i]` on
    starts: Array
    lengths: Array
    crf: Crf
    meaning: "TagSet | None"  # of the model's tags, under a scheme
    gold: Tags | None
    words: Ragged | None  # only if an output shows them
    where: Callable[[str, int], str]  # by the role, emissions or label, and the token
    sequence: Where
    padded: Callable[[Array], Ragged]  # a value for each token -> rows as they were saved, with -1 elsewhere


ON_VOID, UNLISTED = -1, -2  # in place of a segment: void, and true pixels that no listed segment owns


class Segments(NamedTuple):
    """One side's segments: by image, then by class, and then in the order listed."""

    images: Array
    classes: Array  # places among the spec's classes
    ids: Array  # as the file numbers them
    pixels: Array
    areas: Array  # float64: those that the file states, or else the pixels
    crowd: Array


class Scenes(Samples, frozen=True, kw_only=True):
    """Images cut into segments, and the pixels that each true segment shares with each predicted one."""

    truth: Segments
    found: Segments
    pairs: tuple[Array, Array]  # distinct pairs of rows of `truth` and of `found`, or ON_VOID or UNLISTED
    shared: Array  # (pairs,) pixels
    void: Array  # (images,) pixels of the truth
    mismatched: Array  # (images,) true segments that only the PNG or only the JSON holds
