"""Finding the column that plays each role in a table."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from evalcli.columns import Column, to_host
from evalcli.errors import InputError, examples, nearest, shorten
from evalcli.formats.table import ARRAY, Field, Plan, Table
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES, folded, is_usual
from evalcli.options import flag
from evalcli.result import Decision, Evidence, Input

Chosen: TypeAlias = Mapping[str, str | tuple[str, ...]]  # by role; several columns go on a new last axis
NUMERIC = ("bool", "int", "float")


class Role(NamedTuple):
    name: str
    usual: Sequence[str]  # space-separated names of equal standing; earlier groups win
    fits: Callable[[Field], bool]
    expects: str  # what fits, in words


def holding(expects: str, fits: Callable[[Field], bool]) -> Callable[..., Role]:
    """A maker of roles for such columns, from a name and the groups of usual names."""
    return lambda name, *usual: Role(name, usual, fits, expects)


def axes_of(field: Field) -> int:
    """The axes of one row, not counting leftover ones of size 1."""
    return sum(size != 1 for size in field.shape)


one_number = holding("one number a row", lambda field: field.kind in NUMERIC and not axes_of(field))
one_key = holding("one number or text a row", lambda field: _is_key(field) and not axes_of(field))
ID = one_key(
    "id",
    "id ids sample_id example_id row_id uid uuid guid",
    "image_id img_id sentence_id sent_id sequence_id seq_id item_id",
    "file_name image_name img_name fname",
    "file_path image_path img_path path file",
)
SAMPLE_KEY = one_key("id", *ID.usual, "image img name key")  # in a table about the samples
LENGTH = one_number(
    "length",
    "length lengths seq_len seq_length sequence_length num_tokens",
    "len lens seq_lens seq_lengths sequence_lengths input_length input_lengths n_tokens",
)
_KEYS = {"image", "img", "name", "key", "sample", "idx", "index", "row"}
_SPLIT = re.compile("^(all|val|valid|test|eval)[ _]", re.IGNORECASE)


def _is_key(field: Field) -> bool:
    return field.kind in ("int", "float", "text") or (
        field.kind == "bytes" and folded(field.name)[-2:] == "id"
    )


def is_key_name(name: str) -> bool:
    """Whether a column is named as an id might be. Only its values can settle that."""
    return folded(name) in _KEYS or (
        folded(name).endswith("id") and not is_usual(name, LABEL_NAMES + PREDICTION_NAMES)
    )


def is_id_name(name: str) -> bool:
    return is_usual(name, ID.usual) or is_key_name(name)


def columns_in(chosen: Chosen, *but: str) -> list[str]:
    groups = ([own] if isinstance(own, str) else own for role, own in chosen.items() if role not in but)
    return list(dict.fromkeys(name for names in groups for name in names))


class Side:
    """The search for one input's columns. `overrides` are the user's ROLE=NAME pairs, given by `flag`."""

    def __init__(
        self, table: Table, overrides: Mapping[str, str] | None = None, flag: str = "--column", name: str = ""
    ) -> None:
        self.table, self.flag, self.name = table, flag, name
        self.overrides: Mapping[str, str] = overrides or {}
        self.chosen: dict[str, str | tuple[str, ...]] = {}
        self._evidence: dict[str, Evidence] = {}  # of each role that was sought, found or not
        self._pins: dict[str, str] = {}

    def is_fixed(self, role: str) -> bool:
        """Whether the user or the file itself says which column plays the role, or that none does."""
        return role in self.overrides or self._evidence.get(role) == "file"

    def column(self, role: str) -> Field:
        return self.table.fields[str(self.chosen[role])]

    def bind(
        self, role: str, columns: str | Iterable[str] | None, by: Evidence, pin: str | None = None
    ) -> None:
        """Choose without searching; None for no column. `pin` is how to ask for it, if not by its name."""
        self._evidence[role] = "flag" if role in self.overrides else by
        if columns is None:
            self.chosen.pop(role, None)
            return
        self.chosen[role] = own = columns if isinstance(columns, str) else tuple(columns)
        self._pins[role] = own if pin is None and isinstance(own, str) else pin or ""

    def find(self, role: Role) -> Field | None:
        """Choose the column for a role: the user's, or else the one with a usual name that fits."""
        if self.overrides.get(role.name) == "none":
            self.bind(role.name, None, "flag")
        elif name := self.overrides.get(role.name):
            if not (field := self.named(name) or self.named(f"{name}.bytes")):
                hint = nearest(name, self.table.fields)
                raise InputError(f"{self.table.name}: no column {name!r} for {self.flag} {role.name}. {hint}")
            self._choose(role, field, "flag")
        if self.is_fixed(role.name):
            return self.column(role.name) if role.name in self.chosen else None
        self._evidence.setdefault(role.name, "default")
        fitting = [field for field in self.free() if role.fits(field) and not self._is_null_path(field)]
        inner = [field for field in fitting if not field.name.endswith(".path")]
        for group in role.usual:
            found = (
                [field for field in fitting if is_usual(field.name, [group])]
                or [field for field in inner if is_usual(field.name.rpartition(".")[2], [group])]
                or [field for field in fitting if is_usual(_SPLIT.sub("", field.name), [group])]
            )
            if len(found) > 1:
                raise InputError(
                    f"{self.table.name}: the columns {examples(field.name for field in found)} could each be "
                    f"the {role.name}. Choose one with {self.flag} {role.name}=NAME.",
                    *(self.asking(role.name, field.name) for field in found if self.flag),
                )
            if found:
                return self._choose(role, found[0], "name")
        return None

    def asking(self, role: str, name: str) -> str:
        """The flag that gives a role to a column."""
        return f"{self.flag} {shlex.quote(f'{role}={name}')}"

    def require(self, role: Role) -> Field:
        """As `find`, but a table's only column will do whatever its name, and finding none is an error."""
        if field := self.find(role) or self.only(role):
            return field
        raise self.missing(role)

    def only(self, role: Role) -> Field | None:
        """Choose a bare array, or the only column of a table beside its ids, its index and its weights."""
        fields = [field for field in self.table.fields.values() if not field.is_index]
        fields = [field for field in fields if not is_usual(field.name, ID.usual)]
        fields = [field for field in fields if field.name != self.chosen.get("weight")]
        if len(fields) > 1:
            fields = [field for field in fields if not (ID.fits(field) and is_key_name(field.name))]
        fits = len(fields) == 1 and (fields[0].name == ARRAY or role.fits(fields[0]))
        return self._choose(role, fields[0], "default") if fits and fields[0] in self.free() else None

    def missing(self, role: Role, advice: str = "", *remedies: str) -> InputError:
        return InputError(
            f"{self.table.name}: no {role.name} column ({role.expects}) among "
            f"{examples(self.table.fields, 12)}. Name it with {self.flag} {role.name}=NAME{advice}.",
            *remedies,
        )

    def named(self, name: str) -> Field | None:
        fields = self.table.fields
        close = [field for field in fields.values() if folded(field.name) == folded(name)]
        return fields.get(name) or (close[0] if len(close) == 1 else None)

    def free(self) -> list[Field]:
        """The columns that have no role yet, and that the user has not named for one."""
        taken = {*columns_in(self.chosen), *self.overrides.values()}
        return [field for field in self.table.fields.values() if field.name not in taken]

    def scalars(self, *kinds: str) -> list[Field]:
        """The free columns that have one value of these kinds in each row."""
        return [field for field in self.free() if field.kind in kinds and not field.shape]

    def head(self, column: str, rows: int | None = None) -> Column:
        """A column's first rows, or all of them, on the host."""
        return to_host(self.table.read([column], rows).get(column, np.zeros(0, np.int64)))

    def spare(self) -> list[Field]:
        """The free columns that hold data, and are not named as ids are."""
        return [field for field in self.free() if not (field.is_index or is_id_name(field.name))]

    def check_overrides(self) -> None:
        for role in self.overrides.keys() - self._evidence:
            raise InputError(
                f"{self.flag} {role}={self.overrides[role]}: {self.table.name} is not read for a role "
                f"{role!r}. {nearest(role, sorted(name for name in self._evidence if ':' not in name))}"
            )

    def describe(self) -> Input:
        names = {role: own if isinstance(own, str) else ",".join(own) for role, own in self.chosen.items()}
        shown = {
            role: own
            for role, own in names.items()
            if ":" not in role and own not in ("<lines>", "<path>", "<row>")
        }
        return Input(self.table.name, shown)

    def decisions(self) -> Iterator[Decision]:
        if self.table.format == "images":
            return
        overrule = f"{self.flag} {{}}=NAME" if self.flag else f"{flag(self.name)} FILE:COLUMN"
        for role, names in self.describe().columns.items():
            if names != ARRAY and not names.startswith("<"):
                asked = role.removeprefix("label_")  # the tokens of a second side
                pin = (self.flag, f"{asked}={self._pins[role]}") if self.flag and self._pins[role] else ()
                yield Decision(
                    self.name, f"{role} column", names, self._evidence[role], overrule.format(asked), pin
                )
        if unused := [field.name for field in self.free() if not field.name.startswith("<")]:
            yield Decision(self.name, "unused columns", ", ".join(unused), "default", overrule.format("ROLE"))

    def require_numbers(self, column: str) -> None:
        """One stray cell makes a column of CSV or JSON text. The error names that cell."""
        if self.table.fields[column].kind != "text":
            return
        cells = (
            cell for piece in self.table.pieces([column], Plan()) for cell in piece.load()[column].tolist()
        )
        row, cell = next(((row, cell) for row, cell in enumerate(cells) if not _is_numeric(cell)), (0, None))
        found = f"column {column!r} holds " + ("text" if cell is None else f"the text {shorten(repr(cell))}")
        raise InputError(f"{self.table.locate(row)}: {found}; expected numbers, written alike in every row.")

    def _is_null_path(self, field: Field) -> bool:
        """The `path` inside a Hugging Face image is often null, and then says nothing of the row."""
        if not field.name.endswith(".path"):
            return False
        first = self.table.read([field.name], 1).get(field.name)
        return first is None or field.kind != "text" or not first.lengths.all()

    def _choose(self, role: Role, field: Field, by: Evidence) -> Field:
        if not role.fits(field):
            what = "the array" if field.name == ARRAY else f"column {field.name!r}"
            shape = ", ".join(["rows", *("list" if size is None else str(size) for size in field.shape)])
            raise InputError(
                f"{self.table.name}: {what} holds {field.kind} values of shape ({shape}); "
                f"as the {role.name}, expected {role.expects}."
            )
        self.bind(role.name, field.name, by)
        return field


def _is_numeric(cell: object) -> bool:
    try:
        [float(word) for word in re.sub(r"[][,']", " ", str(cell)).split()]
    except ValueError:
        return False
    return True
