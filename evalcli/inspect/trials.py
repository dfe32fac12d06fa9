"""A guess tried on the first batches, mended by its errors' remedies, and pinned."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from evalcli.engine.totals import WHOLE, Totals
from evalcli.errors import InputError
from evalcli.formats.table import Plan
from evalcli.inputs.batch import Shard
from evalcli.inputs.reading import Reading
from evalcli.inspect import masks
from evalcli.inspect.guesses import Guess
from evalcli.inspect.neighbours import neighbours
from evalcli.result import Doubt

TRIAL_BYTES = 1 << 26
TRIALS = 12  # for each guess
_OWN_RULES = ("--iou-type keypoints", "--iou-type rotated", "--protocol lvis", "--multi-label")


class Trial(NamedTuple):
    reading: Reading
    doubts: list[Doubt]
    complete: bool


def by_its_own_rules(guess: Guess, trial: Trial) -> tuple[Guess, Trial]:
    """With the geometry, the protocol or the kind of labels that a doubt names, if that works too."""
    formats = {
        each.value for each in trial.reading.decisions if (each.input, each.subject) == ("labels", "format")
    }
    for doubt in (doubt for doubt in trial.doubts if doubt.remedy in _OWN_RULES):
        remedy = "--protocol dota" if "dota" in formats else doubt.remedy
        note = f"{remedy} is a guess, made because: {doubt.message}"
        other = guess._replace(flags=(*guess.flags, *remedy.split()), notes=(*guess.notes, note))
        other, outcome = mended(other)
        if isinstance(outcome, Trial):
            return other, outcome
    return guess, trial


def pinned(guess: Guess, trial: Trial) -> Guess:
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


def mended(guess: Guess, trials: Iterator[int] | None = None) -> tuple[Guess, Trial | InputError]:
    """The guess with the remedies that it needs, and its outcome. Each remedy takes one of `trials`."""
    trials = iter(range(TRIALS)) if trials is None else trials
    try:
        return guess, _try(guess)
    except InputError as error:
        refusal = error
    for other, _ in zip(_remedied(guess, refusal), trials, strict=False):
        better, outcome = mended(other, trials)
        # Under its own rules, what it still lacks is the news.
        if isinstance(outcome, Trial) or shlex.join(other.flags[-2:]) in _OWN_RULES:
            return better, outcome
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
