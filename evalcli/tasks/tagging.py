"""What viterbi and span-f1 share: their settings, and scoring tags against the true ones."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, TypeAlias

import numpy as np

from evalcli.columns import Columns, take, to_rows
from evalcli.errors import InputError
from evalcli.inputs.schemes import FOREIGN, PREFIXES, TagSet, not_a_tag, not_in_scheme, scheme_index
from evalcli.inputs.source import Batch
from evalcli.inputs.tokens import Tags, Tokens
from evalcli.options import option
from evalcli.ragged import Array, Ragged, Strings
from evalcli.result import Headline, Result
from evalcli.state import Lowest, State, Total
from evalcli.stats.counts import defined, ratio
from evalcli.tasks import entities
from evalcli.tasks.task import MISTAKES, SHARE, Statistic

IgnoreIndex: TypeAlias = Annotated[int | None, option("Leave out the tokens with this label.", "N|none")]
TokenMask: TypeAlias = Annotated[Any, option("1 for each token that counts, 0 for the others.", path="data")]

Fault: TypeAlias = tuple[int, str, Callable[[], str]]  # the row, the kind, and its description

WORST = 10
SCALES = dict.fromkeys(("*precision", "*recall", "*f1", "*token_accuracy"), SHARE)
SCALES |= dict.fromkeys(("*invalid_*", "wrong_*", "missed", "spurious"), MISTAKES)


class Notices:
    """Where each kind of fault first occurs. Finding a row's line can take a pass, so no later one is."""

    def __init__(self) -> None:
        self._earliest: dict[str, int] = {}

    def column(self, batch: Batch, faults: Iterable[Fault]) -> Ragged:
        """For each sequence, its faults as the kind, a tab and the description."""
        rows, texts = [], []
        for row, kind, describe in sorted(faults, key=lambda fault: fault[0]):
            position = int(batch.positions[row])
            if position <= self._earliest.get(kind, position):
                self._earliest[kind] = position
                rows.append(row)
                texts.append(f"{kind}\t{describe()}")
        return Ragged.from_lengths(Strings.of(texts), np.bincount(np.array(rows, int), minlength=len(batch)))

    @staticmethod
    def tally(state: State, notices: Ragged, positions: Array) -> None:
        for row, notice in zip(notices.owners(), notices.values.tolist(), strict=True):
            kind, _, text = notice.partition("\t")
            state.add(f"first:{kind}", Lowest({"position": positions[[row]], "text": Strings.of([text])}, 1))

    @staticmethod
    def first(state: State, kind: str) -> str:
        rows = to_rows(state.rows(f"first:{kind}"))
        return str(rows[0]["text"]) if rows else ""


def entity_tags(tokens: Tokens, role: str, tags: Tags, scheme: str | None) -> TagSet:
    """What a column's tags mean. Each that occurs must be an entity tag, and if true, in the scheme."""
    tagset = TagSet(tags.names, bare_types=scheme == "io")
    bad = ~tagset.is_tag
    if scheme and role == "label":
        bad |= FOREIGN[scheme_index(scheme)][tagset.prefixes]
    if bad.any() and (found := bad[tags.codes.values]).any():
        token = int(found.argmax())
        code = tags.codes.values[token]
        name = tags.names[code]
        problem = not_in_scheme(name, str(scheme)) if tagset.is_tag[code] else not_a_tag(name)
        raise InputError(f"{tokens.where(role, token)}: {problem}")
    return tagset


def observe(gold: Tags, predicted: Tags, tagsets: tuple[TagSet, TagSet] | None) -> Columns:
    """With `tagsets`, entities are scored too."""
    wrong = np.flatnonzero(~gold.equals(predicted))
    samples = {"tokens": gold.codes.lengths, "wrong": np.diff(np.searchsorted(wrong, gold.codes.offsets))}
    return samples | (
        entities.observe(gold.codes, tagsets[0], predicted.codes, tagsets[1]) if tagsets else {}
    )


def invalid_gold(tokens: Tokens, gold: Tags, samples: Columns, scheme: str | None) -> list[Fault]:
    """The first true tag that breaks the scheme, or while that is unknown, each scheme."""

    def describe(token: int) -> str:
        return f"{gold.names[gold.codes.values[token]]!r} at {tokens.where('label', token)}"

    return [
        (gold.codes.locate(token)[0], f"invalid{index}", partial(describe, token))
        for index, token in entities.first_invalid(samples, gold.codes.offsets).items()
        if not scheme or index == scheme_index(scheme)
    ]


def tally(samples: Columns) -> State:
    state = entities.tally(samples) if "spans" in samples else State()
    state.add("tokens", Total(int(samples["tokens"].sum())))
    state.add("wrong", Total(int(samples["wrong"].sum())))
    if "id" in samples:
        errors = entities.errors_in(samples) if "spans" in samples else samples["wrong"]
        rows = {"rank": -errors, "id": samples["id"], "tokens": samples["tokens"]}
        state.add("worst", Lowest(take(rows, np.flatnonzero(errors)), WORST))
    if "notices" in samples:
        Notices.tally(state, samples["notices"], samples["position"])
    return state


def report(state: State, scheme: str | None) -> Result:
    """Without a scheme, tokens alone."""
    result = entities.report(state, scheme) if scheme else Result(headline=Headline("token_accuracy"))
    tokens, right = state.total("tokens"), state.total("tokens") - state.total("wrong")
    result.metrics |= defined({"token_accuracy": ratio(right, tokens)})
    result.counts |= {"tokens": tokens, "correct_tokens": right}
    result.tables["worst_sentences"] = [
        {"id": row["id"], "tokens": row["tokens"], "errors": -row["rank"]}
        for row in to_rows(state.rows("worst"))
    ]
    if scheme:
        result.warnings = _warnings(state, result, scheme)
    return result


def _warnings(state: State, result: Result, scheme: str) -> list[str]:
    warnings, index = [], scheme_index(scheme)
    if invalid := result.counts["invalid_gold"]:
        warnings.append(
            f"Transitions in the true tags that are invalid in {scheme.upper()}: {invalid:,}."
            f" The first is {Notices.first(state, f'invalid{index}')}. The lenient reading keeps "
            "such entities, and the strict one drops them."
        )
    foreign = [PREFIXES[n] + "-" for n in np.flatnonzero(entities.used_prefixes(state)[1] & FOREIGN[index])]
    if foreign and result.counts["gold"]:
        warnings.append(
            f"The predictions use {' and '.join(foreign)} tags, which {scheme.upper()} lacks, so the strict "
            "reading drops those entities. The lenient one is not affected."
        )
    gold, predicted = ({row["name"] for row in result.per_class if row[side]} for side in entities.SIDES)
    if gold and predicted and not gold & predicted:
        warnings.append(
            f"The true tags ({', '.join(sorted(gold)[:5])}) and the predicted ones "
            f"({', '.join(sorted(predicted)[:5])}) have no type in common. "
            "Check the columns and the tag names."
        )
    elif twins := {name.casefold() for name in gold - predicted} & {
        name.casefold() for name in predicted - gold
    }:
        warnings.append(
            f"Types that the true and the predicted tags spell in different letter case, and that never "
            f"match: {', '.join(sorted(twins)[:5])}."
        )
    return warnings


def summarise(samples: Columns) -> Columns:
    summaries = entities.summarise(samples) if "spans" in samples else {}
    return summaries | {"tokens": samples["tokens"], "wrong": samples["wrong"]}


def statistic(summaries: Columns, scheme: str | None) -> Statistic:
    of_entities = entities.statistic(summaries, scheme) if "spans" in summaries else lambda _: {}
    counts = np.stack([summaries["tokens"] - summaries["wrong"], summaries["tokens"]], axis=1).astype(
        np.float64
    )
    return lambda weights: of_entities(weights) | {"token_accuracy": ratio(*(weights @ counts).T)}


def merit(summaries: Columns) -> Array:
    return entities.merit(summaries) if "spans" in summaries else -np.asarray(summaries["wrong"])
