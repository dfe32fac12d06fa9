"""More than two models: their comparisons with the first as one result, with a ranking."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from evalcli.figures import sign
from evalcli.result import Headline, Result, Row

T = TypeVar("T")
_OF_A_TEST = ("difference", "low", "high", "p_value", "p_adjusted")


def combined(pairs: Sequence[Result], names: Sequence[str]) -> Result:
    """`names` has the first model's too. Each figure's name gets its model's, as in top1/b.csv."""
    first, by_name = pairs[0], dict(zip(names[1:], pairs, strict=True))
    ranking = _ranking(by_name, names[0])
    best = next(row["model"] for row in ranking if row["model"] in by_name)
    result = Result(
        command=first.command,
        counts={"samples": first.counts["samples"], "models": len(names)},
        tables={"ranking": ranking},
        settings=first.settings,
        fingerprint=first.fingerprint,
        headline=Headline(f"{first.headline.metric}/{best}"),
        scales=dict.fromkeys(("samples", "models"), first.scales["samples"]),
        run=replace(first.run, inputs=[], reading=[]),
    )
    for name, pair in by_name.items():
        result.metrics |= _of(name, pair.metrics)
        result.intervals |= _of(name, pair.intervals)
        result.counts |= _of(name, pair.counts)
        result.scales |= _of(name, pair.scales)
        result.slices += [replace(part, model=name) for part in pair.slices]
        result.gates += [replace(gate, name=f"{gate.name}/{name}") for gate in pair.gates]
        for table, rows in pair.tables.items():
            result.tables.setdefault(table, []).extend({"model": name} | row for row in rows)
        result.run.inputs += [each for each in pair.run.inputs if each not in result.run.inputs]
        _carry_notes(pair, {"A": names[0], "B": name}, result)
    return result


def _of(model: str, figures: Mapping[str, T]) -> dict[str, T]:
    return {f"{name}/{model}": value for name, value in figures.items() if name != "samples"}


def _ranking(pairs: Mapping[str, Result], reference: str) -> list[Row]:
    """By the main metric, best first. Equal models share a rank."""
    first = next(iter(pairs.values()))
    metric, rows = first.headline.metric or next(iter(first.metrics)), []
    for name, pair in pairs.items():
        row = next(row for row in pair.tables["differences"] if row["metric"] == metric)
        rows.append({"model": name, metric: row["b"]} | {key: row[key] for key in _OF_A_TEST})
    rows.insert(0, {"model": reference, metric: row["a"]} | dict.fromkeys(_OF_A_TEST))
    rows.sort(key=lambda row: float("inf") if row[metric] is None else -sign(first, metric) * row[metric])
    values = [row[metric] for row in rows]
    return [{"rank": values.index(row[metric]) + 1} | row for row in rows]


def _carry_notes(pair: Result, names: Mapping[str, str], result: Result) -> None:
    """The reading, the warnings and the doubts, with the models' names in place of A and B."""

    def named(text: str, mark: str) -> str:
        label, found, rest = text.partition(mark)
        return names[label] + found + rest if label in names else text

    decisions = (replace(each, input=named(each.input, " ")) for each in pair.run.reading)
    result.run.reading = list(dict.fromkeys([*result.run.reading, *decisions]))
    result.warnings += [named(text, ": ") for text in pair.warnings]
    result.doubt(*(replace(each, message=named(each.message, ": ")) for each in pair.doubts))
