"""A command line for an input. Each guess is tried on the first batches, and mended as its error advises."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct

from evalcli.api.jobs import options_of, parse_job
from evalcli.api.neighbours import is_labels, is_named_as, neighbours
from evalcli.errors import InputError
from evalcli.formats.box_table import BoxTable
from evalcli.formats.table import ARRAY, Plan, Table
from evalcli.inputs.boxes.roles import BOX, find_box
from evalcli.inputs.classes import load_class_names
from evalcli.inputs.roles import LABEL_NAMES, Side, is_usual
from evalcli.inputs.source import Shard
from evalcli.inputs.survey import ColumnSurvey, Survey, survey
from evalcli.options import flag
from evalcli.result import Input
from evalcli.state import State
from evalcli.tasks import task_type

Settings: TypeAlias = dict[str, Any]  # as text, but for switches

TRIAL_BYTES = 1 << 26
TRIALS = 12  # for each guess

# What a refusal may advise -> the settings to try, and what the user should know of them.
_REMEDIES: list[tuple[str, list[Settings], str]] = [
    ("--on-duplicate first", [{"on_duplicate": "first"}], "Some ids repeat: the first row of each counts."),
    (
        "--box-format",
        [{"box_format": "xywh"}],
        "The boxes are not x1, y1, x2, y2; cxcywh would fit as xywh does.",
    ),
    ("label is missing", [{"on_invalid": "skip"}], "Some rows have no label, and are left out."),
    ("--decision-threshold:", [{"decision_threshold": "0"}], "The scores were taken for logits."),
    ("--ignore-index -1.", [{"ignore_index": "-1"}], "Rows labelled -1 are left out."),
    (
        "--ranked",
        [{"ranked": True}, {"ranked": False}],
        "--ranked reads the integers as class ids, best first, and --no-ranked as scores or votes.",
    ),
    (
        "--preset",
        [{"num_classes": None, "preset": name} for name in ("voc", "cityscapes", "ade20k")],
        "The masks' colours are those of the preset.",
    ),
]
_PARTNERS = ("classes", "lengths", "image_sizes")


class Suggestion(Struct, kw_only=True):
    arguments: list[str]  # after `evalcli`
    works: bool  # on the first batches; if not, `notes` say what it lacks
    notes: list[str] = []

    @property
    def line(self) -> str:
        return shlex.join(["evalcli", *self.arguments])


class Guess(NamedTuple):
    command: str
    path: str
    settings: Settings
    notes: tuple[str, ...] = ()

    def given(self, settings: Settings, *notes: str) -> "Guess":
        merged = {key: value for key, value in (self.settings | settings).items() if value is not None}
        return self._replace(settings=merged, notes=(*self.notes, *notes))

    def suggestion(self, works: bool) -> Suggestion:
        arguments = [self.command, f"./{self.path}" if self.path.startswith("-") else self.path]
        for key, value in self.settings.items():
            arguments += (
                [flag(key if value else f"no_{key}")] if isinstance(value, bool) else [flag(key), value]
            )
        guessed = ["--num-classes is a guess from the values that were seen."] * (
            "num_classes" in self.settings
        )
        return Suggestion(arguments=arguments, works=works, notes=[*guessed, *self.notes])


def inspect(path: str, labels: str | None = None) -> tuple[Survey, Suggestion]:
    """What an input holds, with its columns' roles in the command that is suggested for it."""
    found, table = survey(path)
    is_data_set = isinstance(table, BoxTable) and bool(table.categories) and "score" not in table.fields
    is_truth = labels is None and (is_data_set or (is_labels(path) and not _holds_predictions(table)))
    theirs = _guesses_for_labels(path) if is_truth else []
    own = [] if is_truth and is_data_set else list(_guesses(found, table, labels))
    refusals = []
    for guess in (*theirs, *own):
        mended, outcome = _mended(guess, [TRIALS])
        if not isinstance(outcome, InputError):
            _set_roles(found, outcome)
            return found, mended.suggestion(works=True)
        refusals.append((mended, outcome))
    refusals = refusals[len(theirs) :]
    nearest = next((pair for pair in refusals if pair[0].settings.get("labels") == labels), None)
    if is_truth:
        guess = (nearest or refusals[0])[0] if refusals else Guess("nms", path, {})
        guess = guess._replace(
            command="mean-ap" if guess.command == "nms" else guess.command, path="PREDICTIONS"
        )
        guess = guess.given({"labels": path}, "It looks like labels; no predictions beside it fit.")
        return found, guess.suggestion(works=False)
    guess, refusal = nearest or refusals[0]
    if "--labels" in re.findall(r"--[\w-]+", str(refusal)) and not labels:
        guess = guess.given({"labels": "LABELS"})
    return found, guess.given({}, str(refusal)).suggestion(works=False)


def _holds_predictions(table: Table | None) -> bool:
    names = table.fields if table and not isinstance(table, BoxTable) else ()
    return any(is_named_as(name, "predictions") for name in names)


def _guesses_for_labels(path: str) -> list[Guess]:
    """For the predictions that lie beside them."""
    guesses = []
    for other in neighbours(path, "predictions"):
        with suppress(InputError):
            guesses += [guess for guess in _guesses(*survey(other), path) if "labels" in guess.settings]
    return guesses


def _set_roles(found: Survey, inputs: list[Input]) -> None:
    for source in (source for source in inputs if source.path == found.path):
        for role, names in source.columns.items():
            for column in found.columns:
                if column.name in (names, *re.split("[,+]", names)):
                    column.role = role


def _guesses(found: Survey, table: Table | None, labels: str | None) -> Iterator[Guess]:
    """The likeliest first."""
    beside = [labels] if labels else neighbours(found.path, "labels")
    own_labels = (
        not labels
        and len(found.columns) > 1
        and (
            found.format == "CoNLL"
            or any(is_usual(column.name, LABEL_NAMES) or is_labels(column.name) for column in found.columns)
        )
    )
    choices: list[str | None] = [None, *beside] if own_labels else [*beside] if labels else [*beside, None]
    for command in _commands(found, table):
        if command == "nms":
            for guess in _with_partners(Guess(command, found.path, {}), found):
                yield from (guess._replace(command="mean-ap").given({"labels": each}) for each in beside)
                yield guess
            continue
        for each in choices:
            yield from _with_partners(Guess(command, found.path, {}).given({"labels": each}), found)


def _commands(found: Survey, table: Table | None) -> list[str]:
    if table is None:
        return ["mean-iou"]
    if found.format == "CoNLL":
        return ["span-f1", "accuracy"]
    commands = []
    if isinstance(table, BoxTable) or _has_boxes(found, table):
        commands.append("nms")
    for column in found.columns:
        axes = _axes(column) + (found.files > 1 and column.name == ARRAY and column.kind == "int")
        if column.kind == "bytes" or axes >= 2 + (column.kind == "float"):
            commands.append("mean-iou")
        elif axes == 2:
            commands.append("viterbi")
    if not commands and any(column.kind == "text" and column.shape for column in found.columns):
        commands.append("span-f1")
    return [commands[0]] if isinstance(table, BoxTable) else list(dict.fromkeys([*commands, "accuracy"]))


def _axes(column: ColumnSurvey) -> int:
    return sum(size != 1 for size in column.shape)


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
        yield from (guess.given({"classes": names}) for names in neighbours(guess.path, "classes"))
        yield _with_class_count(guess, found)
        return
    if guess.command == "viterbi":
        for role in ("transitions", "lengths"):
            guess = guess.given({role: next(iter(neighbours(guess.path, role)), None)})
        for names in neighbours(guess.path, "classes"):
            yield guess.given({"classes": names, "scheme": _scheme(names)})
    if guess.command == "nms" and found.columns and found.columns[0].shape[-1:] == [4]:
        arrays = {role: neighbours(guess.path, role) for role in ("scores", "class_ids", "lengths")}
        if found.columns[0].name == ARRAY:
            yield guess.given({role: files[0] for role, files in arrays.items() if files})
    yield guess


def _scheme(path: str) -> str | None:
    with suppress(InputError):
        letters = {name[:2] for name in load_class_names(path) or ()} - {"O"}
        for scheme, own in (("bio", "BI"), ("bioes", "BIES"), ("bilou", "BILU")):
            if letters == {f"{letter}-" for letter in own}:
                return scheme
    return None


def _with_class_count(guess: Guess, found: Survey) -> Guess:
    truth: list[ColumnSurvey] = []
    with suppress(InputError):
        truth = survey(guess.settings["labels"])[0].columns if "labels" in guess.settings else []
    masks = [column for column in (*found.columns, *truth) if _axes(column) or column.kind == "bytes"]
    if logits := [column for column in masks if column.kind == "float" and _axes(column) == 3]:
        return guess.given({"num_classes": str(min(size for size in logits[0].shape if size and size > 1))})
    if masks and all(set(column.values) <= {"0", "1", "255"} for column in masks):
        for key, columns in (("label_map", truth), ("prediction_map", found.columns)):
            if any(set(column.values) == {"0", "255"} for column in columns):
                guess = guess.given({key: "255=1"}, f"{flag(key)} takes 255 for the object, not for void.")
    count = max([2, *(int(column.max_class) + 1 for column in masks if column.max_class is not None)])
    if any(column.kind == "bytes" for column in masks):
        count = 255
    return guess.given({"num_classes": str(count)})


def _mended(guess: Guess, trials: list[int]) -> tuple[Guess, list[Input] | InputError]:
    """`trials` holds how many more may be made."""
    trials[0] -= 1
    try:
        return guess, _try(guess)
    except InputError as error:
        refusal = error
    for other in _remedies(guess, str(refusal)):
        if trials[0] > 0:
            mended, outcome = _mended(other, trials)
            if not isinstance(outcome, InputError):
                return mended, outcome
    return guess, refusal


def _remedies(guess: Guess, message: str) -> Iterator[Guess]:
    free = options_of(guess.command).keys() - guess.settings.keys()
    for advice, choices, note in _REMEDIES:
        if advice in message and list(choices[0])[-1] in free:
            yield from (guess.given(settings, note) for settings in choices)
    for role in _PARTNERS:
        if flag(role) in message and role in free:
            yield from (guess.given({role: other}) for other in neighbours(guess.path, role))
    if twins := re.search(
        r"the columns '(.+?)', .* could each be the (\w+)\. Choose one with --([\w-]+)", message
    ):
        name, role, key = twins[1], twins[2], twins[3].replace("-", "_")
        choice = ",".join(filter(None, [guess.settings.get(key), f"{role}={name}"]))
        yield guess.given({key: choice}, f"Several columns could be the {role}; the first was taken.")


def _try(guess: Guess) -> list[Input]:
    argument = next(iter(options_of(guess.command)))
    settings = parse_job(guess.command, {argument: guess.path, **guess.settings}).settings[0]
    task, state, nbytes = task_type(guess.command)(settings, "cpu"), State(), 0
    for pending in task.source.batches(Plan(), Shard()):
        if len(batch := pending.load()) and len(batch := task.check(batch)):
            state.update(task.tally(task.observe(batch)))
        if (nbytes := nbytes + pending.nbytes) > TRIAL_BYTES:
            break
    else:
        task.verify(task.spec, state)
    return task.source.inputs
