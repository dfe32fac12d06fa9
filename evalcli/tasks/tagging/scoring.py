"""What viterbi and span-f1 share: scoring tags against the true ones."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias

import numpy as np

from evalcli.columns import Columns, take, to_rows
from evalcli.doubts import SPELT_ALIKE, doubt
from evalcli.errors import examples
from evalcli.names import near_misses, spelt_alike
from evalcli.ragged import Array, Ragged, Strings
from evalcli.result import Headline, Result
from evalcli.samples import Samples, Spec, Tags, Where
from evalcli.schemes import FOREIGN, PREFIXES, SCHEMES, scheme_index
from evalcli.state import Lowest, State, Total
from evalcli.stats.counts import defined, ratio
from evalcli.tasks.tagging import entities
from evalcli.tasks.task import MISTAKES, SHARE, Statistic, Task

Fault: TypeAlias = tuple[int, str, Callable[[], str]]  # the row, the kind, and its description

WORST = 10
_OF_TOKENS = ("tokens", "wrong")  # the columns that only tags have
SCALES = dict.fromkeys(("*precision", "*recall", "*f1", "*token_accuracy"), SHARE)
SCALES |= dict.fromkeys(("*invalid_*", "wrong_*", "missed", "spurious"), MISTAKES)


class Tagging(Task):
    """A task that describes only the first fault of each kind, since finding a line can take a pass."""

    def __init__(self, spec: Spec, device: str = "cpu") -> None:
        super().__init__(spec, device)
        self._earliest: dict[str, int] = {}  # the position of each kind of fault

    def notices(self, batch: Samples, faults: Iterable[Fault]) -> Ragged:
        """For each sequence, its faults as the kind, a tab and the description."""
        rows, texts = [], []
        for row, kind, describe in sorted(faults, key=lambda fault: fault[0]):
            position = int(batch.positions[row])
            if position <= self._earliest.get(kind, position):
                self._earliest[kind] = position
                rows.append(row)
                texts.append(f"{kind}\t{describe()}")
        return Ragged.from_lengths(Strings.of(texts), np.bincount(np.array(rows, int), minlength=len(batch)))

    def invalid_gold(self, batch: Samples, where: Where, gold: Tags, samples: Columns) -> list[Fault]:
        """The first true tag that breaks the scheme, or while that is unknown, each scheme."""
        scheme, start = self.spec.settings["scheme"], int(batch.positions[0])
        indices = [scheme_index(scheme)] if scheme else range(len(SCHEMES))
        unseen = [index for index in indices if start <= self._earliest.get(f"invalid{index}", start)]

        def describe(token: int) -> str:
            return f"{gold.names[gold.codes.values[token]]!r} at {where(token)}"

        return [
            (gold.codes.locate(token)[0], f"invalid{index}", partial(describe, token))
            for index, token in entities.first_invalid(samples, gold.codes.offsets, unseen).items()
        ]


def first_fault(state: State, kind: str) -> str:
    rows = to_rows(state.rows(f"first:{kind}"))
    return str(rows[0]["text"]) if rows else ""


def observe(gold: Tags, predicted: Tags) -> Columns:
    """If the tags have a meaning, entities are scored too."""
    wrong = np.flatnonzero(~gold.equals(predicted))
    samples = {"tokens": gold.codes.lengths, "wrong": np.diff(np.searchsorted(wrong, gold.codes.offsets))}
    if gold.meaning and predicted.meaning:
        samples |= entities.observe(gold.codes, gold.meaning, predicted.codes, predicted.meaning)
    return samples


def tally(samples: Columns) -> State:
    state = entities.tally(samples) if "spans" in samples else State()
    for name in samples.keys() & _OF_TOKENS:
        state.add(name, Total(int(samples[name].sum())))
    if "id" in samples:
        errors = entities.errors_in(samples) if "spans" in samples else samples["wrong"]
        size = "tokens" if "tokens" in samples else "entities"
        rows = {"rank": -errors, "id": samples["id"], size: samples[size]}
        state.add("worst", Lowest(take(rows, np.flatnonzero(errors)), WORST))
    if "notices" in samples:
        notices, positions = samples["notices"], samples["position"]
        for row, notice in zip(notices.owners(), notices.values.tolist(), strict=True):
            kind, _, text = notice.partition("\t")
            state.add(f"first:{kind}", Lowest({"position": positions[[row]], "text": Strings.of([text])}, 1))
    return state


def report(state: State, scheme: str | None) -> Result:
    """Without a scheme, tokens alone."""
    result = entities.report(state, scheme) if scheme else Result(headline=Headline("token_accuracy"))
    tokens, right = state.total("tokens"), state.total("tokens") - state.total("wrong")
    result.metrics |= defined({"token_accuracy": ratio(right, tokens)})
    result.counts |= {"tokens": tokens, "correct_tokens": right}
    list_worst(state, result)
    if scheme:
        _warn(state, result, scheme)
        doubt_types(result, "tags")
    return result


def list_worst(state: State, result: Result) -> None:
    worst = state.rows("worst")
    errors = {"errors": -worst.pop("rank")} if worst else {}
    result.tables["worst_sentences"] = to_rows(worst | errors)


def _warn(state: State, result: Result, scheme: str) -> None:
    warnings, index = result.warnings, scheme_index(scheme)
    if invalid := result.counts["invalid_gold"]:
        warnings.append(
            f"Transitions in the true tags that are invalid in {scheme.upper()}: {invalid:,}."
            f" The first is {first_fault(state, f'invalid{index}')}. The lenient reading keeps "
            "such entities, and the strict one drops them."
        )
    foreign = [PREFIXES[n] + "-" for n in np.flatnonzero(entities.used_prefixes(state)[1] & FOREIGN[index])]
    if foreign and result.counts["gold"]:
        warnings.append(
            f"The predictions use {' and '.join(foreign)} tags, which {scheme.upper()} lacks, so the strict "
            "reading drops those entities. The lenient one is not affected."
        )


def doubt_types(result: Result, what: str) -> None:
    gold, predicted = ({row["name"] for row in result.per_class if row[side]} for side in entities.SIDES)
    if gold and predicted and not gold & predicted:
        names = f"({', '.join(sorted(gold)[:5])}) and the predicted ones ({', '.join(sorted(predicted)[:5])})"
        message = f"The true {what} {names} have no type in common. Check the columns, or rename the types."
        result.doubt(doubt("class-names", message))
    elif alike := spelt_alike(gold | predicted) or near_misses(predicted, gold - predicted, str.casefold):
        result.doubt(doubt("class-names", SPELT_ALIKE.format(examples(alike[0]))))


def summarise(samples: Columns) -> Columns:
    summaries = entities.summarise(samples) if "spans" in samples else {}
    return summaries | {name: samples[name] for name in _OF_TOKENS if name in samples}


def statistic(summaries: Columns, scheme: str | None) -> Statistic:
    of_entities = entities.statistic(summaries, scheme) if "spans" in summaries else lambda _: {}
    if "tokens" not in summaries:
        return of_entities
    counts = np.stack([summaries["tokens"] - summaries["wrong"], summaries["tokens"]], axis=1, dtype=float)
    return lambda weights: of_entities(weights) | {"token_accuracy": ratio(*(weights @ counts).T)}


def sample_scores(summaries: Columns) -> Array:
    return entities.sample_scores(summaries) if "spans" in summaries else -np.asarray(summaries["wrong"])
