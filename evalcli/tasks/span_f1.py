"""Entity precision, recall and F1 of tags that are already decoded."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from evalcli.columns import Columns, value_at
from evalcli.errors import InputError, shorten
from evalcli.inputs.classes import ClassSet, load_class_names
from evalcli.inputs.roles import Side
from evalcli.inputs.schemes import SchemeName, canonical, scheme_index
from evalcli.inputs.sequences import add_extents, stored_names
from evalcli.inputs.source import Batch
from evalcli.inputs.tag_files import LABEL_TOKENS, open_tag_sides
from evalcli.inputs.tag_source import TagSource
from evalcli.inputs.tokens import Tokens, differing_tokens, lines_role
from evalcli.options import option
from evalcli.ragged import Array, Ragged, Strings, offsets_of, ranges
from evalcli.result import Result
from evalcli.state import State, Total
from evalcli.tasks import entities, tagging
from evalcli.tasks.entities import START, STOP
from evalcli.tasks.settings import Lengths, OnDuplicate, TaskSettings
from evalcli.tasks.tagging import Fault, IgnoreIndex, Notices, TokenMask
from evalcli.tasks.task import Output, Spec, Statistic, Task


class SpanF1Settings(TaskSettings, kw_only=True, frozen=True):
    """Entity precision, recall and F1 of decoded tags, by conlleval's lenient reading and the strict one.

    Example: evalcli span-f1 sample_data/tagging/tagged.conll
    """

    predictions: Annotated[Any, option("Predicted tags: CoNLL, or a list for each sentence.", path="data")]
    scheme: Annotated[SchemeName | None, option("The tagging scheme; by default, that of the true tags.")] = (
        None
    )
    lengths: Lengths = None
    token_mask: TokenMask = None
    ignore_index: IgnoreIndex = -100
    on_duplicate: OnDuplicate = "error"
    output: Annotated[str | None, option("Write each error with its text.", path="write")] = None


class SpanF1(Task):
    name = "span-f1"
    Settings = SpanF1Settings
    sample = "sentences"
    scales = tagging.SCALES

    def __init__(self, settings: SpanF1Settings, device: str) -> None:
        super().__init__(settings, device)
        self.scheme, self.ignore, self.output = (
            canonical(settings.scheme),
            settings.ignore_index,
            settings.output,
        )
        predictions, labels = open_tag_sides(
            settings.predictions,
            settings.labels,
            settings.column,
            settings.labels_column,
            bool(self.output),
            settings.lengths,
        )
        names = load_class_names(settings.classes)
        sides = {"prediction": predictions, "label": labels}
        self.classes = {role: _classes(sides, role, names) for role in sides}
        extents = add_extents([predictions, labels], settings.lengths, settings.token_mask)
        self.source = TagSource(extents, settings.on_duplicate)
        self.notices = Notices()
        self.spec = Spec(self.name, {"scheme": self.scheme, "ignore_index": self.ignore})

    def observe(self, batch: Batch) -> Columns:
        tokens = Tokens(batch, "prediction", self.ignore)
        gold, predicted = (tokens.tags(role, self.classes[role]) for role in ("label", "prediction"))
        tagsets = (
            tagging.entity_tags(tokens, "label", gold, self.scheme),
            tagging.entity_tags(tokens, "prediction", predicted, self.scheme),
        )
        samples = tagging.observe(gold, predicted, tagsets)
        faults = tagging.invalid_gold(tokens, gold, samples, self.scheme)
        if "tokens" in batch and LABEL_TOKENS in batch:
            differing = differing_tokens(batch["tokens"], batch[LABEL_TOKENS])
            samples["differing"] = differing.lengths
            faults += _first_differing(tokens, differing)
        samples["notices"] = self.notices.column(batch, faults)
        return samples | {"id": batch.ids, "position": batch.positions, "digest": gold.digests()}

    def tally(self, samples: Columns) -> State:
        state = tagging.tally(samples)
        state.add("sentences", Total(len(samples["tokens"])))
        state.add("differing", Total(int(np.sum(samples.get("differing", 0)))))
        return state

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        scheme = spec.settings["scheme"] or entities.likely_schemes(state)[0]
        result = tagging.report(state, scheme)
        result.settings = {"scheme": scheme}
        differing = state.total("differing")
        result.counts |= {"sentences": state.total("sentences"), "differing_tokens": differing}
        if differing:
            result.warnings.append(
                f"Tokens that are spelt differently in the predictions and the labels: {differing:,}."
                f" The first is {Notices.first(state, 'differing')}. Their tags were paired by position."
            )
        return result

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if not state.total("tokens"):
            raise InputError(
                "There is nothing to score: the input has no tokens, or all are ignored or masked."
            )
        if not spec.settings["scheme"] and len(likely := entities.likely_schemes(state)) > 1:
            faults = [
                f"as {name.upper()}, {Notices.first(state, f'invalid{scheme_index(name)}')}"
                for name in likely
            ]
            raise InputError(
                f"The true tags fit no scheme cleanly, and the strict scores depend on it. Invalid are, "
                f"{'; '.join(faults)}. Choose with {' or '.join(f'--scheme {name}' for name in likely)}."
            )

    def outputs(self) -> list[Output]:
        return [Output(self.output, self._errors)] if self.output else []

    def _errors(self, batch: Batch, samples: Columns) -> Columns:
        """A row for each error. Positions count the tokens that are scored; an absent span has -1."""
        pairs: Ragged = samples["kind"]
        wrong = np.flatnonzero(pairs.values != entities.CORRECT)
        sentence, spans = pairs.owners()[wrong], samples["spans"].values[wrong]
        present = spans[:, :, STOP] > 0
        tokens = Tokens(batch, "prediction", self.ignore)
        first = offsets_of(tokens.lengths)[sentence]
        rows: Columns = {"id": batch.ids[sentence]}
        for role in ("prediction", "label"):  # the labels' line, if both have one
            if lines_role(role) in batch:
                start = np.where(present[:, 0], spans[:, 0, START], spans[:, 1, START])
                rows["line"] = tokens.pick(lines_role(role)).values[first + start]
        rows["kind"] = Strings.of(entities.KINDS)[pairs.values[wrong]]
        words = next((tokens.pick(role).values for role in (LABEL_TOKENS, "tokens") if role in batch), None)
        for index, side in enumerate(entities.SIDES):
            start, stop = spans[:, index, START], spans[:, index, STOP]
            rows[f"{side}_type"] = samples[f"{side}_type"].values[wrong]
            if words is not None:
                texts = Ragged.from_lengths(words[ranges(first + start, stop - start)], stop - start)
                rows[f"{side}_text"] = Strings.of(map(" ".join, texts.tolist()))
            rows[f"{side}_start"], rows[f"{side}_stop"] = np.where(present[:, index], [start, stop], -1)
        return rows

    def label_digests(self, batch: Batch, samples: Columns) -> Array:
        return np.asarray(samples["digest"])

    def summarise(self, samples: Columns) -> Columns:
        return tagging.summarise(samples)

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        return tagging.statistic(summaries, spec.settings["scheme"])

    @classmethod
    def merit(cls, spec: Spec, summaries: Columns) -> Array:
        return tagging.merit(summaries)


def _classes(sides: Mapping[str, Side], role: str, given: list[str] | None) -> ClassSet:
    """Ids are named by their own file, else by --classes, else by the other side's file."""
    side, names = sides[role], stored_names(sides[role], role) or given
    if not names and side.table.fields[str(side.chosen[role])].kind != "text":
        names = next(filter(None, (stored_names(other, name) for name, other in sides.items())), None)
    return ClassSet(len(names), names) if names else ClassSet()


def _first_differing(tokens: Tokens, differing: Ragged) -> list[Fault]:
    if not len(differing.values):
        return []
    row, position = differing.locate(0)[0], int(differing.values[0])

    def describe() -> str:
        mine, theirs = (value_at(tokens.batch[role], row)[position] for role in ("tokens", LABEL_TOKENS))
        place = tokens.place("prediction", row, position)
        return f"{shorten(repr(mine))} for {shorten(repr(theirs))} at {place}"

    return [(row, "differing", describe)]
