"""Checking each model of an ensemble by itself. Among the pooled boxes, a misread one would be hidden."""

from collections.abc import Iterator

import numpy as np

from evalcli.columns import Columns
from evalcli.doubts import doubt
from evalcli.errors import InputError, examples
from evalcli.ragged import Array
from evalcli.result import Doubt
from evalcli.samples import Instances
from evalcli.state import Counts, State
from evalcli.tasks.detection import mistakes

CHECKS, NAMES = "model checks", "model names"
_FOR_ONE = ("--box-format", "--classes", "--normalized")


def observe(batch: Instances) -> Columns:
    """CHECKS is (images, models, flags): the clues, whether it has boxes, and whether another model has too.

    Without labels, the first model stands in for them.
    """
    models = list(batch.models.values())
    clues = np.stack(
        [mistakes.clues(found, batch.truth or models[0], batch.sizes) for found in models], axis=1
    )
    clues[:, 0] &= batch.truth is not None
    present = np.stack([found.rows.lengths > 0 for found in models], axis=1)
    others = present.sum(axis=1, keepdims=True) > present
    return {
        CHECKS: np.dstack([clues, present & others, present, present | others]),
        NAMES: np.full(len(batch), dict(enumerate(batch.models))),
    }


def tally(state: State, samples: Columns) -> None:
    state.add(CHECKS, Counts(samples[CHECKS].sum(axis=0)))
    for place, name in samples[NAMES][0].items():
        state.note(f"model {place}:name", [name])


def names(state: State) -> list[str]:
    return [", ".join(state.notes(f"model {place}:name")) for place in range(len(state.counts(CHECKS, 0)))]


def verify(state: State, scored: bool) -> None:
    for number, heading, counts in _models(state, scored):
        try:
            mistakes.refuse_mixed_units(counts)
        except InputError as error:
            remedy = _for_one(error.remedies[0], number, scored)
            raise InputError(f"{heading} {error} {_advice(remedy)}", remedy) from None


def doubts(state: State, scored: bool) -> Iterator[Doubt]:
    for number, heading, counts in _models(state, scored):
        for each in mistakes.doubts(counts, sized=False):
            remedy = _for_one(each.remedy, number, scored)
            if scored and each.remedy.startswith("--label-"):
                yield each
            else:
                yield Doubt(each.name, f"{heading} {each.message} {_advice(remedy)}".rstrip(), remedy)
    shared, own, occupied = state.counts(CHECKS, (0, 3))[:, -3:].T
    if np.count_nonzero(own) > 1 and not shared.any():
        message = "No image has boxes of two models. If the files are parts of one model's detections, give"
        yield doubt("image-ids", f"{message} their folder or a quoted glob.")
    elif sparse := [name for name, few in zip(names(state), 2 * own < occupied, strict=True) if few]:
        message = f"Under half of the {occupied[0]:,} images with boxes have any from {examples(sparse)}."
        yield doubt("missing-images", f"{message} Is some input missing?")


def _models(state: State, scored: bool) -> Iterator[tuple[int, str, Array]]:
    """Each one's number, the words that name it in a message, and its clues."""
    listed = names(state)
    for place, counts in enumerate(state.counts(CHECKS, 0)):
        against = f", with {listed[0]} in place of labels" * (not scored)
        yield place + 1, f"Model {place + 1}, {listed[place]}{against}:", counts[:-3]


def _for_one(remedy: str, number: int, scored: bool) -> str:
    """The remedy, kept to the model that it concerns."""
    if not scored and (remedy.startswith("--label-") or remedy == "--normalized labels"):
        remedy, number = remedy.replace("label-", "").replace("labels", "detections"), 1
    flag = remedy.split()[0]
    alone = flag in _FOR_ONE and remedy != "--normalized labels"
    return remedy + f" --for-models {flag[2:]}={number}" * alone


def _advice(remedy: str) -> str:
    return f"For one model alone, a flag takes the form {remedy}." * ("--for-models" in remedy)
