"""Finding the column that plays each role in a table."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from evalcli.errors import InputError, examples, nearest
from evalcli.formats.table import ARRAY, Field, Table
from evalcli.result import Input

NUMERIC = ("bool", "int", "float")


@dataclass(frozen=True)
class Role:
    name: str
    usual: Sequence[str]  # space-separated names of equal standing; earlier groups win
    fits: Callable[[Field], bool]
    expects: str  # what fits, in words


@lru_cache(maxsize=1 << 16)
def loose(name: str) -> str:
    """A column's name without regard to letter case, spaces or dashes."""
    return re.sub(r"[^\w<>]|_", "", unicodedata.normalize("NFC", name).casefold())


def rank(field: Field) -> int:
    """The axes of one row, not counting leftover ones of size 1."""
    return sum(size != 1 for size in field.shape)


ID = Role(
    "id",
    (
        "id ids sample_id example_id row_id uid uuid guid",
        "image_id img_id sentence_id sent_id sequence_id seq_id item_id",
        "file_name image_name img_name fname",
        "file_path image_path img_path path file",
    ),
    lambda field: (
        not rank(field)
        and (
            field.kind in ("int", "float", "text")
            or (field.kind == "bytes" and loose(field.name).endswith("id"))
        )
    ),
    "one number or text a row",
)
LENGTH = Role(
    "length",
    ("length lengths seq_len seq_length sequence_length num_tokens",),
    lambda field: not rank(field) and field.kind in NUMERIC,
    "one integer a row",
)
LABEL_NAMES = (
    "label labels true_label true_labels y_true target targets gold gold_label ground_truth truth gt gt_label"
    " label_id label_ids true_class actual actual_label true reference references correct_label"
    " correct_answer gold_answer",
    "y y_test y_val class class_id category category_id label_name class_name gold_tags true_tags true_id"
    " true_idx label_idx class_idx label_index class_index actual_class expected answer",
    "tag tags tag_ids ner_tags pos_tags upos",
)
PREDICTION_NAMES = (
    "prediction predictions pred preds predicted y_pred y_hat pred_label pred_labels predicted_label"
    " predicted_labels pred_class predicted_class pred_id pred_ids pred_tags predicted_tags"
    " pred_idx y_preds prediction_label",
)
_KEYS = {"image", "img", "name", "key", "sample", "idx", "index", "row"}
_SPLIT = re.compile("^(all|val|valid|test|eval)[ _]", re.IGNORECASE)


def is_key_name(name: str) -> bool:
    """Whether a column is named as an id might be. Only its values can settle that."""
    return loose(name) in _KEYS or (
        loose(name).endswith("id") and not is_usual(name, LABEL_NAMES + PREDICTION_NAMES)
    )


def is_id_name(name: str) -> bool:
    return is_usual(name, ID.usual) or is_key_name(name)


def is_usual(name: str, groups: Sequence[str]) -> bool:
    return any(loose(name) in _loose_names(group) for group in groups)


@cache
def _loose_names(group: str) -> frozenset[str]:
    return frozenset(map(loose, group.split()))


class Side:
    """A table, and the columns chosen in it. `overrides` are the user's ROLE=NAME pairs, given by `flag`."""

    def __init__(self, table: Table, overrides: Mapping[str, str] | None = None, flag: str = "--column"):
        self.table = table
        self.overrides = dict(overrides or {})
        self.flag = flag
        self.chosen: dict[str, str | tuple[str, ...]] = {}  # several columns are stacked on a new last axis
        self._sought: set[str] = set()

    def find(self, role: Role) -> Field | None:
        """Choose the column for a role: the user's, or else the one with a usual name that fits."""
        self._sought.add(role.name)
        if role.name in self.overrides:
            if self.overrides[role.name] == "none":
                return None
            field = self.named(self.overrides[role.name])
            return self._choose(role, field) if field else self._no_such_column(role)
        fitting = [field for field in self.free() if role.fits(field) and not self._is_null_path(field)]
        inner = [field for field in fitting if not field.name.endswith(".path")]
        for names in map(_loose_names, role.usual):
            found = (
                [field for field in fitting if loose(field.name) in names]
                or [field for field in inner if loose(field.name.rpartition(".")[2]) in names]
                or [field for field in fitting if loose(_SPLIT.sub("", field.name)) in names]
            )
            if len(found) > 1:
                raise InputError(
                    f"{self.table.name}: the columns {examples(field.name for field in found)} could each be "
                    f"the {role.name}. Choose one with {self.flag} {role.name}=NAME."
                )
            if found:
                return self._choose(role, found[0])
        return None

    def require(self, role: Role) -> Field:
        """As `find`, but a table's only column will do whatever its name, and finding none is an error."""
        field = self.find(role) or self.only(role)
        if field is None:
            raise self.missing(role)
        return field

    def only(self, role: Role) -> Field | None:
        """Choose a bare array, or the only column of a table beside its ids and its index."""
        fields = [field for field in self.table.fields.values() if not field.is_index]
        fields = [field for field in fields if not is_usual(field.name, ID.usual)]
        if len(fields) > 1:
            fields = [field for field in fields if not (ID.fits(field) and is_key_name(field.name))]
        if (
            len(fields) == 1
            and fields[0] in self.free()
            and (fields[0].name == ARRAY or role.fits(fields[0]))
        ):
            return self._choose(role, fields[0])
        return None

    def missing(self, role: Role, advice: str = "") -> InputError:
        return InputError(
            f"{self.table.name}: no {role.name} column ({role.expects}) among "
            f"{examples(self.table.fields, 12)}. Name it with {self.flag} {role.name}=NAME{advice}."
        )

    def bind(self, role: str, columns: str | Iterable[str]) -> None:
        """Choose without searching."""
        self._sought.add(role)
        self.chosen[role] = columns if isinstance(columns, str) else tuple(columns)

    def named(self, name: str) -> Field | None:
        fields = self.table.fields
        close = [field for field in fields.values() if loose(field.name) == loose(name)]
        return fields.get(name) or (close[0] if len(close) == 1 else None)

    def free(self) -> list[Field]:
        """The columns that have no role yet, and that the user has not named for one."""
        taken = {*self.columns(), *self.overrides.values()}
        return [field for field in self.table.fields.values() if field.name not in taken]

    def columns(self, but: str = "") -> list[str]:
        chosen = (
            [names] if isinstance(names, str) else names for role, names in self.chosen.items() if role != but
        )
        return list(dict.fromkeys(name for names in chosen for name in names))

    def check_overrides(self) -> None:
        for role in self.overrides.keys() - self._sought:
            raise InputError(
                f"{self.flag} {role}={self.overrides[role]}: {self.table.name} is not read for a role "
                f"{role!r}. {nearest(role, sorted(self._sought))}"
            )

    def describe(self) -> Input:
        names = {
            role: name if isinstance(name, str) else ",".join(name) for role, name in self.chosen.items()
        }
        return Input(self.table.name, names)

    def _is_null_path(self, field: Field) -> bool:
        """The `path` inside a Hugging Face image is often null, and then says nothing of the row."""
        if not field.name.endswith(".path"):
            return False
        first = self.table.read([field.name], 1).get(field.name)
        return first is None or field.kind != "text" or not first.lengths.all()

    def _choose(self, role: Role, field: Field) -> Field:
        if not role.fits(field):
            what = "the array" if field.name == ARRAY else f"column {field.name!r}"
            shape = ", ".join(["rows", *("list" if size is None else str(size) for size in field.shape)])
            raise InputError(
                f"{self.table.name}: {what} holds {field.kind} values of shape ({shape}); "
                f"as the {role.name}, expected {role.expects}."
            )
        self.chosen[role.name] = field.name
        return field

    def _no_such_column(self, role: Role) -> Field:
        name = self.overrides[role.name]
        raise InputError(
            f"{self.table.name}: no column {name!r} for {self.flag} {role.name}. "
            f"{nearest(name, self.table.fields)}"
        )
