"""Entity precision, recall and F1 of tags that are already decoded."""

import numpy as np

from evalcli.columns import Columns
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.ragged import Array, Ragged, Strings, ranges
from evalcli.result import Result
from evalcli.samples import Output, Sentences, Spec
from evalcli.schemes import scheme_index
from evalcli.settings.tagging import SpanF1Settings
from evalcli.state import State, Total
from evalcli.tasks.tagging import entities, scoring
from evalcli.tasks.tagging.entities import START, STOP
from evalcli.tasks.tagging.scoring import first_fault
from evalcli.tasks.task import Statistic


class SpanF1(scoring.Tagging):
    name = "span-f1"
    Settings = SpanF1Settings
    sample = "sentences"
    scales = scoring.SCALES

    def observe(self, batch: Sentences) -> Columns:
        samples = scoring.observe(batch.gold, batch.predicted)
        faults = scoring.invalid_gold(batch.where, batch.gold, samples, self.spec.settings["scheme"])
        if batch.differing.any():
            faults.append((int(np.flatnonzero(batch.differing)[0]), "differing", batch.first_differing))
        samples |= {"differing": batch.differing, "notices": self.notices(batch, faults)}
        return samples | {"id": batch.ids, "position": batch.positions}

    def tally(self, samples: Columns) -> State:
        state = scoring.tally(samples)
        state.add("sentences", Total(len(samples["tokens"])))
        state.add("differing", Total(int(samples["differing"].sum())))
        return state

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        scheme = spec.settings["scheme"] or entities.likely_schemes(state)[0]
        result = scoring.report(state, scheme)
        result.settings = {"scheme": scheme}
        differing = state.total("differing")
        result.counts |= {"sentences": state.total("sentences"), "differing_tokens": differing}
        if differing:
            message = f"Tokens that are spelt differently in the predictions and the labels: {differing:,}."
            message += f" The first is {first_fault(state, 'differing')}. Their tags were paired by position."
            result.warnings.append(message)
            if 2 * differing > state.total("tokens"):  # a few are a tokeniser's doing
                result.doubt(doubt("tokens", message, "--column tokens=none"))
        return result

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if not state.total("tokens"):
            raise InputError("There is nothing to score: there are no tokens, or all are ignored or masked.")
        if not spec.settings["scheme"] and len(likely := entities.likely_schemes(state)) > 1:
            faults = (f"as {n.upper()}, {first_fault(state, f'invalid{scheme_index(n)}')}" for n in likely)
            remedies = [f"--scheme {name}" for name in likely]
            message = "The true tags fit no scheme cleanly, and the strict scores depend on it. Invalid are,"
            message += f" {'; '.join(faults)}. Choose with {' or '.join(remedies)}."
            raise InputError(message, *remedies)

    def outputs(self, settings: SpanF1Settings) -> list[Output]:
        return [Output(settings.output, self._errors)] if settings.output else []

    def _errors(self, batch: Sentences, samples: Columns) -> Columns:
        """A row for each error. Positions count the tokens that are scored; an absent span has -1."""
        pairs: Ragged = samples["kind"]
        wrong = np.flatnonzero(pairs.values != entities.CORRECT)
        sentence, spans = pairs.owners()[wrong], samples["spans"].values[wrong]
        present = spans[:, :, STOP] > 0
        first, words = batch.gold.codes.offsets[sentence], batch.words
        rows: Columns = {"id": batch.ids[sentence]}
        if batch.lines is not None:
            opening = np.where(present[:, 0], spans[:, 0, START], spans[:, 1, START])
            rows["line"] = batch.lines.values[first + opening]
        rows["kind"] = Strings.of(entities.KINDS)[pairs.values[wrong]]
        for index, side in enumerate(entities.SIDES):
            start, stop = spans[:, index, START], spans[:, index, STOP]
            rows[f"{side}_type"] = samples[f"{side}_type"].values[wrong]
            if words is not None:
                texts = Ragged.from_lengths(words.values[ranges(first + start, stop - start)], stop - start)
                rows[f"{side}_text"] = Strings.of(map(" ".join, texts.tolist()))
            rows[f"{side}_start"], rows[f"{side}_stop"] = np.where(present[:, index], [start, stop], -1)
        return rows

    def label_digests(self, batch: Sentences, samples: Columns) -> Array:
        return batch.gold.digests()

    def summarise(self, samples: Columns) -> Columns:
        return scoring.summarise(samples)

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        return scoring.statistic(summaries, spec.settings["scheme"])

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        return scoring.sample_scores(summaries)
