"""Entity precision, recall and F1 of tags, of spans or of strings."""

import numpy as np

from evalcli.columns import Columns
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.pictures import Picture
from evalcli.ragged import Array, Ragged, Strings, ranges
from evalcli.result import Result
from evalcli.samples import Documents, Output, Sentences, Spec
from evalcli.schemes import scheme_index
from evalcli.settings.tagging import SpanF1Settings
from evalcli.state import State, Total
from evalcli.tasks.tagging import documents, entities, passages, scoring, semeval
from evalcli.tasks.tagging.entities import START, STOP
from evalcli.tasks.tagging.scoring import first_fault
from evalcli.tasks.task import Statistic


class SpanF1(scoring.Tagging):
    """Its batches are `Documents` if the spec says how entities `match`, and else `Sentences` of tags."""

    name = "span-f1"
    Settings = SpanF1Settings
    sample = "sentences"
    has_gpu_kernels = False
    scales = scoring.SCALES

    def observe(self, batch: Sentences | Documents) -> Columns:
        if isinstance(batch, Documents):
            samples = documents.observe(batch)
            faults = [
                (row, f"differing {role}", describe) for role, (row, describe) in batch.differing.items()
            ]
        else:
            samples = scoring.observe(batch.gold, batch.predicted) | {"differing": batch.differing}
            samples |= {} if batch.unscored is None else {"unscored": batch.unscored}
            faults = self.invalid_gold(batch, batch.where, batch.gold, samples)
            if batch.differing.any():
                faults.append((int(np.flatnonzero(batch.differing)[0]), "differing", batch.first_differing))
        samples |= semeval.observe(samples) if "partial" in self.spec.settings else {}
        return samples | {
            "notices": self.notices(batch, faults),
            "id": batch.ids,
            "position": batch.positions,
        }

    def tally(self, samples: Columns) -> State:
        state = scoring.tally(samples)
        state.add("sentences", Total(len(samples["kind"])))
        for name in samples.keys() & {"differing", "unscored"}:
            state.add(name, Total(int(samples[name].sum())))
        if "clues" in samples:
            state.add("clues", documents.tally_clues(samples))
        if "partial" in samples:
            state.add("partial", semeval.tally(samples))
        return state

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        result = documents.report(state) if "match" in spec.settings else _report_tags(spec, state)
        if "partial" in spec.settings:
            semeval.report(state, result)
        return result

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if "match" in spec.settings:
            return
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

    def _errors(self, batch: Sentences | Documents, samples: Columns) -> Columns:
        """A row for each error. Positions count characters or scored tokens; an absent span has -1."""
        pairs: Ragged = samples["kind"]
        wrong = np.flatnonzero(pairs.values != entities.CORRECT)
        sentence, spans = pairs.owners()[wrong], samples["spans"].values[wrong][:, :, : STOP + 1]
        present = spans[:, :, STOP] > 0
        rows: Columns = {"id": batch.ids[sentence]}
        if isinstance(batch, Sentences) and batch.lines is not None:
            opening = np.where(present[:, 0], spans[:, 0, START], spans[:, 1, START])
            rows["line"] = batch.lines.values[batch.lines.offsets[sentence] + opening]
        rows["kind"] = Strings.of(entities.KINDS)[pairs.values[wrong]]
        for index, side in enumerate(entities.SIDES):
            rows[f"{side}_type"], own = samples[f"{side}_type"].values[wrong], spans[:, index]
            texts = (
                documents.texts_of(batch, sentence, own)
                if isinstance(batch, Documents)
                else _words(batch, sentence, own)
            )
            if texts is not None:
                rows[f"{side}_text"] = texts
            if self.spec.settings.get("match") != "text":
                rows[f"{side}_start"], rows[f"{side}_stop"] = np.where(present[:, index], own.T, -1)
        return rows

    def picture(self, batch: Sentences | Documents, result: Result) -> Picture | None:
        if isinstance(batch, Documents):
            return passages.of_document(batch, self.observe(batch))
        return passages.of_tokens(batch.words, self.observe(batch))

    def label_digests(self, batch: Sentences | Documents, samples: Columns) -> Array:
        return documents.label_digests(batch) if isinstance(batch, Documents) else batch.gold.digests()

    def summarise(self, samples: Columns) -> Columns:
        return scoring.summarise(samples) | (semeval.summarise(samples) if "partial" in samples else {})

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        parts = [scoring.statistic(summaries, spec.settings.get("scheme"))]
        parts += [semeval.statistic(summaries)] if "partial" in summaries else []
        return lambda weights: {name: values for part in parts for name, values in part(weights).items()}

    @classmethod
    def sample_scores(cls, spec: Spec, summaries: Columns) -> Array:
        return scoring.sample_scores(summaries)


def _report_tags(spec: Spec, state: State) -> Result:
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
    if unscored := state.total("unscored"):
        result.warnings.append(
            f"Predicted tags that --tag-map ignores, on tokens whose true tag it does not: {unscored:,}. "
            "They were read as O, since only the labels can leave a token out."
        )
    return result


def _words(batch: Sentences, sentences: Array, spans: Array) -> Strings | None:
    if batch.words is None:
        return None
    start, lengths = batch.words.offsets[sentences] + spans[:, START], spans[:, STOP] - spans[:, START]
    return Strings.of(
        map(" ".join, Ragged.from_lengths(batch.words.values[ranges(start, lengths)], lengths).tolist())
    )
