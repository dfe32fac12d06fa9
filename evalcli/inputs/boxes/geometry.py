"""What a job reads of each object beyond an upright box or a mask. Each further geometry has a module."""

from collections.abc import Callable, Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias

from evalcli.columns import Columns
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Role
from evalcli.inputs.shapes import Shape
from evalcli.ragged import Array
from evalcli.settings.detection import DetectionSettings

if TYPE_CHECKING:
    from evalcli.inputs.boxes.layout import BoxSide

Fault: TypeAlias = tuple[Any, Callable[[int], str]]  # flags, and what is wrong with a flagged row
_MODULES = {"keypoints": "keypoints:Keypoints", "rotated": "rotated:Rotated"}


class ShapeReader(Protocol):
    @property
    def nbytes(self) -> int:
        """That it adds to each box."""

    def add(self, found: Columns, read: Columns, numbers: Array, scale: Array | None) -> list[Fault]:
        """Add its roles, in pixels if it can. `numbers` are the box's own: fractions of any `scale`."""


class Geometry:
    """The search for upright boxes. One serves all the inputs of a job, and sees the labels first."""

    lengths: ClassVar[tuple[int, ...]] = (4,)  # how many numbers can place a box
    role: ClassVar[str] = ""  # one that can stand in for the box
    makes_box: ClassVar[bool] = False  # whether its reader always puts an xyxy box in place of the input's
    lists: ClassVar[Mapping[str, Sequence[str]]] = {}  # by role, the keys of COCO's records that it reads
    numbers: ClassVar[Mapping[str, Sequence[str]]] = {}  # the same for single numbers

    def __init__(self, resolver: Resolver, settings: DetectionSettings) -> None:
        self.resolver, self.settings = resolver, settings
        self.after_box = 0  # the numbers that follow each box in the detections' text, as the labels show
        self.resolved: dict[str, Any] = {}  # for the spec's settings
        self.facts: dict[str, Any] = {}

    def find(self, boxes: "BoxSide") -> None:
        """Choose the columns that say where an object is."""
        boxes.find_box()

    def flattened(self, shape: Shape) -> Shape:
        """That of the box's column, with one axis for the numbers of a box."""
        return shape

    def roles(self, boxes: "BoxSide") -> list[Role]:
        """Further ones, of one number each."""
        return []

    def reader(self, boxes: "BoxSide") -> ShapeReader | None:
        """Once all the columns are chosen."""
        return None

    def needs_pixels(self, both: Sequence["BoxSide"]) -> str:
        """Why fractions of the image will not do, if so."""
        adds_pixel = self.settings.labels is not None and self.settings.rules.devkit
        return f"--protocol {self.settings.protocol} adds a pixel to each side" * adds_pixel


def geometry_for(resolver: Resolver, settings: DetectionSettings) -> Geometry:
    name = _MODULES.get(settings.geometry)
    geometry: Geometry = (resolve_name(f"{__package__}.{name}") if name else Geometry)(resolver, settings)
    return geometry
