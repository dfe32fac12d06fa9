"""A command line for an input: the first guess that works, or else the nearest one."""

import shlex

from msgspec import Struct

from evalcli.errors import InputError
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.panoptic import PanopticTable
from evalcli.formats.table import Table
from evalcli.inspect import panoptic
from evalcli.inspect.guesses import Guess, guesses_for, guesses_for_labels
from evalcli.inspect.neighbours import is_labels, is_named_as
from evalcli.inspect.survey import Survey, survey
from evalcli.inspect.trials import Trial, by_its_own_rules, mended, pinned


class Suggestion(Struct, kw_only=True):
    arguments: list[str]  # after `evalcli`
    works: bool  # on the first batches; if not, `notes` say what it lacks
    notes: list[str] = []

    @property
    def line(self) -> str:
        return shlex.join(["evalcli", *self.arguments])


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
    theirs = guesses_for_labels(path) if is_truth else []
    own = [] if is_truth and is_data_set else list(guesses_for(found, table, labels))
    refusals = []
    for guess in (*theirs, *own):
        guess, outcome = mended(guess)
        if isinstance(outcome, Trial):
            guess, outcome = by_its_own_rules(guess, outcome)
            _describe(found, outcome)
            return found, Suggestion(
                arguments=pinned(guess, outcome).arguments, works=True, notes=[*guess.notes]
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


def _holds_predictions(table: Table | None) -> bool:
    names = table.fields if table and not isinstance(table, BoxTable) else ()
    return any(is_named_as(name, "predictions") for name in names)


def _describe(found: Survey, trial: Trial) -> None:
    found.reading, found.doubts = [*trial.reading.decisions], trial.doubts
    for source in (source for source in trial.reading.inputs if source.path == found.path):
        for role, names in source.columns.items():
            for column in (column for column in found.columns if column.name in (names, *names.split(","))):
                column.role = role
