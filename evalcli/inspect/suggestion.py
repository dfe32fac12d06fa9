"""A command line for an input. Each guess is tried on the first batches, and mended by its remedies."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from evalcli.api import shortcut
from evalcli.api.jobs import open_scan, parse_job
from evalcli.engine.scan import Scan
from evalcli.engine.totals import WHOLE, Totals
from evalcli.errors import InputError
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.panoptic import PanopticTable
from evalcli.formats.table import ARRAY, Plan, Table
from evalcli.inputs.batch import Shard
from evalcli.inputs.boxes.roles import BOX, find_box
from evalcli.inputs.classes import load_class_names
from evalcli.inputs.entities.search import Search
from evalcli.inputs.reading import Reading
from evalcli.inputs.roles import Side
from evalcli.inspect import masks, panoptic
from evalcli.inspect.neighbours import is_labels, is_named_as, neighbours
from evalcli.inspect.survey import Survey, survey
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES, is_usual
from evalcli.options import flag
from evalcli.result import Doubt
from evalcli.settings.tagging import SpanF1Settings

TRIAL_BYTES = 1 << 26
TRIALS = 12  # for each guess
_OWN_RULES = ("--iou-type keypoints", "--iou-type rotated", "--protocol lvis", "--multi-label")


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


class Trial(NamedTuple):
    reading: Reading
    doubts: list[Doubt]
    complete: bool


def inspect(path: str, labels: str | None = None) -> tuple[Survey, Suggestion]:
    """What an input holds, and how the command that is suggested for it reads it."""
    found, table = survey(path)
    if table is None and (document := panoptic.document_of(path)):
        return found, inspect(document, labels)[1]
    is_data_set = (
        isinstance(table, BoxTable) and bool(table.categories or table.images) and "score" not in table.fields
    )
    is_data_set = is_data_set or panoptic.is_data_set(path, table)
    is_truth = labels is None and (is_data_set or (is_labels(path) and not _holds_predictions(table)))
    theirs = _guesses_for_labels(path) if is_truth else []
    own = [] if is_truth and is_data_set else list(_guesses(found, table, labels))
    refusals = []
    for guess in (*theirs, *own):
        guess, outcome = _mended(guess, iter(range(TRIALS)))
        if isinstance(outcome, Trial):
            guess, outcome = _by_its_own_rules(guess, outcome)
            _describe(found, outcome)
            return found, Suggestion(
                arguments=_pinned(guess, outcome).arguments, works=True, notes=[*guess.notes]
            )
        refusals.append((guess, outcome))
    fallback = Guess("panoptic" if isinstance(table, PanopticTable) else "nms", path)
    refusals = refusals[len(theirs) :] or [(fallback, InputError(""))]
    guess, refusal = next((pair for pair in refusals if pair[0].value("--labels") == labels), refusals[0])
    if is_truth:
        guess = Guess("mean-ap" if guess.command == "nms" else guess.command, "PREDICTIONS")
        guess = guess.given("It looks like labels; no predictions beside it fit.", labels=path)
    else:
        guess = guess.given(str(refusal), labels="LABELS" if "--labels FILE" in refusal.remedies else None)
    return found, Suggestion(arguments=guess.arguments, works=False, notes=[*guess.notes])


def _by_its_own_rules(guess: Guess, trial: Trial) -> tuple[Guess, Trial]:
    """With the geometry, the protocol or the kind of labels that a doubt names, if that works too."""
    formats = {
        each.value for each in trial.reading.decisions if (each.input, each.subject) == ("labels", "format")
    }
    for doubt in (doubt for doubt in trial.doubts if doubt.remedy in _OWN_RULES):
        remedy = "--protocol dota" if "dota" in formats else doubt.remedy
        note = f"{remedy} is a guess, made because: {doubt.message}"
        other = guess._replace(flags=(*guess.flags, *remedy.split()), notes=(*guess.notes, note))
        other, outcome = _mended(other, iter(range(TRIALS)))
        if isinstance(outcome, Trial):
            return other, outcome
    return guess, trial


def _pinned(guess: Guess, trial: Trial) -> Guess:
    """With each decision as a flag, but for any whose flag would change the reading or hide a doubt."""

    def essence(reading: Reading) -> object:
        settled = reading.settled & {doubt.name for doubt in trial.doubts}
        choices = {(each.input, each.subject, each.value) for each in reading.decisions}
        return reading.spec, choices, settled, [doubt in reading.doubts for doubt in trial.doubts]

    def adding(guess: Guess, *pins: Sequence[str]) -> Guess | None:
        with suppress(InputError):
            more = guess._replace(flags=(*guess.flags, *(word for pin in pins for word in pin)))
            return more if essence(more.scan().reading) == essence(trial.reading) else None
        return None

    guessed = (each.pin for each in trial.reading.decisions if each.evidence not in ("flag", "file"))
    pins = [*filter(None, guessed), *[["--strict"]] * (trial.complete and not trial.doubts)]
    if whole := adding(guess, *pins):
        return whole
    for pin in pins:
        guess = adding(guess, pin) or guess
    return guess


def _holds_predictions(table: Table | None) -> bool:
    names = table.fields if table and not isinstance(table, BoxTable) else ()
    return any(is_named_as(name, "predictions") for name in names)


def _guesses_for_labels(path: str) -> list[Guess]:
    """For the predictions that lie beside them."""
    guesses = []
    for other in neighbours(path, "predictions"):
        with suppress(InputError):
            guesses += [guess for guess in _guesses(*survey(other), path) if guess.value("--labels")]
    return guesses


def _describe(found: Survey, trial: Trial) -> None:
    found.reading, found.doubts = [*trial.reading.decisions], trial.doubts
    for source in (source for source in trial.reading.inputs if source.path == found.path):
        for role, names in source.columns.items():
            for column in (column for column in found.columns if column.name in (names, *names.split(","))):
                column.role = role


def _guesses(found: Survey, table: Table | None, labels: str | None) -> Iterator[Guess]:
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


def _mended(guess: Guess, trials: Iterator[int]) -> tuple[Guess, Trial | InputError]:
    """Each further trial takes one of `trials`."""
    try:
        return guess, _try(guess)
    except InputError as error:
        refusal = error
    for other, _ in zip(_remedied(guess, refusal), trials, strict=False):
        mended, outcome = _mended(other, trials)
        if isinstance(outcome, Trial):
            return mended, outcome
        if shlex.join(other.flags[-2:]) in _OWN_RULES:  # then what it still lacks is the news
            return mended, outcome
    return guess, refusal


def _remedied(guess: Guess, refusal: InputError) -> Iterator[Guess]:
    for name, *values in map(shlex.split, refusal.remedies):
        role, flags, notes = name[2:].replace("-", "_"), list(guess.flags), list(guess.notes)
        if name == "--preset" and "--num-classes" in flags:  # the preset has its own
            del flags[(at := flags.index("--num-classes")) : at + 2]
            notes = [note for note in notes if note != masks.COUNT_NOTE]
        if name != "--labels" and (name not in flags or name.endswith("column")):
            for own in ([path] for path in neighbours(guess.path, role)) if values == ["FILE"] else [values]:
                note = f"{shlex.join([name, *own])} is a guess, made because: {refusal}"
                yield guess._replace(flags=(*flags, name, *own), notes=(*notes, note))


def _try(guess: Guess) -> Trial:
    scan, totals, nbytes = guess.scan(), Totals(), 0
    for pending in scan.reading.batches(Plan(), Shard()):
        totals.update(scan.score(pending).totals)
        if (nbytes := nbytes + pending.nbytes) > TRIAL_BYTES:
            break
    else:
        scan.task.verify(scan.task.spec, totals[WHOLE])
    totals.note(scan.reading, ())
    complete = nbytes <= TRIAL_BYTES
    return Trial(scan.reading, totals.result(scan.task.spec, complete=complete).doubts, complete)
