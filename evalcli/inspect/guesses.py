"""The command lines that an input's columns and its neighbours suggest."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from evalcli.api import shortcut
from evalcli.api.jobs import open_scan, parse_job
from evalcli.engine.scan import Scan
from evalcli.errors import InputError
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.panoptic import PanopticTable
from evalcli.formats.table import ARRAY, Table
from evalcli.inputs.boxes.roles import BOX, find_box
from evalcli.inputs.classes import load_class_names
from evalcli.inputs.entities.search import Search
from evalcli.inputs.roles import Side
from evalcli.inspect import masks, panoptic
from evalcli.inspect.neighbours import is_labels, neighbours
from evalcli.inspect.survey import Survey, survey
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES, is_usual
from evalcli.options import flag
from evalcli.settings.tagging import SpanF1Settings


class Guess(NamedTuple):
    command: str
    path: str
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def given(self, note: str = "", /, **settings: str | None) -> "Guess":
        words = (word for key, value in settings.items() if value is not None for word in (flag(key), value))
        return self._replace(flags=(*self.flags, *words), notes=self.notes + (note,) * bool(note))

    def value(self, name: str) -> str | None:
        return self.flags[self.flags.index(name) + 1] if name in self.flags else None

    @property
    def arguments(self) -> list[str]:
        return [
            self.command,
            f"./{self.path}" if self.path.startswith("-") and self.path[1:] else self.path,
            *self.flags,
        ]

    def scan(self) -> Scan:
        if not (read := shortcut.read(self.arguments)):
            raise InputError(f"{self.command} takes no {shlex.join(self.flags)}.")
        return open_scan(job := parse_job(*read), job.settings[0])


def guesses_for_labels(path: str) -> list[Guess]:
    """For the predictions that lie beside them."""
    guesses = []
    for other in neighbours(path, "predictions"):
        with suppress(InputError):
            guesses += [guess for guess in guesses_for(*survey(other), path) if guess.value("--labels")]
    return guesses


def guesses_for(found: Survey, table: Table | None, labels: str | None) -> Iterator[Guess]:
    """The likeliest first."""
    beside = [labels] if labels else neighbours(found.path, "labels")
    if isinstance(table, PanopticTable):
        guess, others = (
            Guess("panoptic", found.path),
            [labels] if labels else panoptic.labels_beside(found.path),
        )
        yield from [guess.given(labels=each) for each in others] or [guess]
        return
    named = any(is_usual(column.name, LABEL_NAMES) or is_labels(column.name) for column in found.columns)
    own_labels = not labels and len(found.columns) > 1 and (named or found.format == "CoNLL")
    choices: list[str | None] = [None, *beside] if own_labels else [*beside] if labels else [*beside, None]
    for command in _commands(found, table):
        if command == "nms":
            for guess in _with_partners(Guess(command, found.path), found):
                yield from (guess._replace(command="mean-ap").given(labels=each) for each in beside)
                yield guess
            continue
        for each in choices:
            yield from _with_partners(Guess(command, found.path).given(labels=each), found)


def _commands(found: Survey, table: Table | None) -> list[str]:
    if table is None:
        return ["mean-iou"]
    if found.format == "CoNLL":
        return ["span-f1", "accuracy"]
    is_classified = any(
        is_usual(column.name, PREDICTION_NAMES) and not column.shape for column in found.columns
    )
    commands = ["span-f1"] if not is_classified and _holds_entities(table) else []
    if isinstance(table, BoxTable) or _has_boxes(found, table):
        commands.append("nms")
    for column in found.columns:
        axes = column.axes + (found.files > 1 and column.name == ARRAY and column.kind == "int")
        if panoptic.holds_pairs(column, axes):
            commands.append("panoptic")
        if column.kind == "bytes" or axes >= 2 + (column.kind == "float"):
            commands.append("mean-iou")
        elif axes == 2:
            commands.append("viterbi")
    if not (commands or is_classified) and any(
        column.kind == "text" and column.shape for column in found.columns
    ):
        commands.append("span-f1")
    return [commands[0]] if isinstance(table, BoxTable) else list(dict.fromkeys([*commands, "accuracy"]))


def _holds_entities(table: Table) -> bool:
    """Lists with offsets, or with texts and types. Rows with a start and an end could be anything."""
    try:
        lists = Search(Side(table), SpanF1Settings(predictions=table.name), None).lists
    except InputError:  # its tuples need a flag
        return True
    return any(each.form != "rows" and each.standing for each in lists) and not isinstance(table, BoxTable)


def _has_boxes(found: Survey, table: Table) -> bool:
    """A bare array of 4 to 6 numbers a row is scores too, but those go below 0 or stay within 1."""
    first = found.columns[0]
    if first.name == ARRAY:
        wide = bool(first.shape) and first.shape[-1] in (4, 5, 6)
        return wide and (first.max or 0) > 1 and -(first.min or 0) < (first.max or 0) / 4
    side = Side(table)
    try:
        find_box(side)
        return isinstance(side.chosen.get("box"), tuple) or Side(table).find(BOX) is not None
    except InputError:  # several columns could be the box
        return True


def _with_partners(guess: Guess, found: Survey) -> Iterator[Guess]:
    """The guess with the files that change its result, if they lie beside it, and then with fewer."""
    if guess.command == "mean-iou":
        lists = neighbours(guess.path, "classes") + masks.data_sets(guess.path)
        yield from (guess.given(classes=names) for names in lists)
        for note, settings in masks.guess_classes(found, guess.value("--labels")):
            guess = guess.given(note, **settings)
        yield guess
        return
    if guess.command == "panoptic":
        lists = neighbours(guess.path, "classes") + neighbours(guess.path, "categories")
        yield from (guess.given(classes=names) for names in lists if names.lower().endswith(".json"))
        kinds = panoptic.guess_kinds(guess.path, guess.value("--labels"))
        guess = guess.given(
            "--things and --stuff are a guess from the instance numbers that were seen.", **kinds
        )
        yield from (guess.given(classes=names) for names in lists)
    if guess.command == "viterbi":
        for role in ("transitions", "lengths"):
            guess = guess.given(**{role: next(iter(neighbours(guess.path, role)), None)})
        for names in neighbours(guess.path, "classes"):
            yield guess.given(classes=names, scheme=_scheme(names))
    if guess.command == "nms" and found.columns and found.columns[0].shape[-1:] == [4]:
        arrays = {role: neighbours(guess.path, role) for role in ("scores", "class_ids", "lengths")}
        if found.columns[0].name == ARRAY:
            yield guess.given(**{role: files[0] for role, files in arrays.items() if files})
    yield guess


def _scheme(path: str) -> str | None:
    with suppress(InputError):
        letters = {name[:2] for name in load_class_names(path) or ()} - {"O"}
        for scheme, own in (("bio", "BI"), ("bioes", "BIES"), ("bilou", "BILU")):
            if letters == {f"{letter}-" for letter in own}:
                return scheme
    return None
