"""Predictions that were saved as the best few classes, with or without their scores."""

import re
from collections import defaultdict

import numpy as np

from evalcli.columns import as_ragged, is_list, to_host
from evalcli.errors import InputError, examples
from evalcli.formats.table import Field
from evalcli.inputs.classification.found import Found
from evalcli.inputs.roles import Side, axes_of
from evalcli.inputs.shapes import HEAD_ROWS, row_shape
from evalcli.names import PREDICTION_NAMES, folded

RANKED_NAMES = "indices ranked topk top_indices topk_indices topk_ids top1 top2 top3 top5 top10"

_CLASSES = re.compile(
    "|".join(map(folded, f"{PREDICTION_NAMES[0]} {RANKED_NAMES} label labels classes".split()))
    + "|top[k0-9]*(classes|labels|classids|preds|predictions)|classids|classnames"
)
_SCORES = re.compile(r"(top[k0-9]*|pred)?(score|prob|probabilit(y|ie)|logit|value|confidence)s?")
_PLACE = re.compile(r"(top|rank|pred|prediction|predicted)([0-9]+)(label|class|id|pred)?")


def find_pairs(side: Side) -> Found | None:
    """A list of classes with a list of their scores: a pipeline's output, a map, or torch.topk's."""
    if "prediction" in side.overrides:
        return None
    wanted = side.overrides.get("scores")
    pairs = [pair for pair in _in_records(side) if wanted in (None, pair[0].name.rpartition(".")[0])]
    if len(pairs) > 1:
        parents = (field.name.rpartition(".")[0] for field, _ in pairs)
        raise InputError(
            f"{side.table.name}: {examples(parents)} each hold scores. Choose with --column scores=NAME."
        )
    pair = pairs[0] if pairs else _side_by_side(side, wanted)
    if not pair:
        return None
    side.bind("prediction", pair[0].name, "name", pin="")
    side.bind("scores", pair[1].name, "name", pair[0].name.rpartition(".")[0] if pairs else None)
    return Found.column(side, "prediction", pair[0])


def _in_records(side: Side) -> list[tuple[Field, Field]]:
    pairs = []
    for field in side.table.fields.values():
        parent, _, leaf = field.name.rpartition(".")
        if not parent or not axes_of(field):
            continue
        if folded(leaf) in ("label", "class", "labels"):
            scores = side.named(f"{parent}.score") or side.named(f"{parent}.scores")
        else:
            scores = (
                side.named(f"{parent}.value") if leaf == "key" and _SCORES.fullmatch(folded(parent)) else None
            )
        if scores and scores.kind == "float":
            pairs.append((field, scores))
    return pairs


def _side_by_side(side: Side, wanted: str | None) -> tuple[Field, Field] | None:
    """Scores that fall along every row belong to the classes listed beside them, not to classes 0, 1, 2."""
    lists = [field for field in side.table.fields.values() if axes_of(field) == 1]
    classes = [
        field for field in lists if field.kind in ("int", "text") and _CLASSES.fullmatch(folded(field.name))
    ]
    classes = [field for field in classes if field.name != side.overrides.get("label")]
    for scores in lists:
        if scores.kind == "float" and (
            scores.name == wanted or (not wanted and _SCORES.fullmatch(folded(scores.name)))
        ):
            for field in classes:
                if is_ranking(side, field, scores):
                    return field, scores
    return None


def is_ranking(side: Side, classes: Field, scores: Field) -> bool:
    """Whether the first rows list distinct classes, each with a score no higher than the one before."""
    if row_shape(side.table, classes) != row_shape(side.table, scores):
        return False
    head = side.table.read([classes.name, scores.name], HEAD_ROWS)
    rows = as_ragged(to_host(head[scores.name]))
    if is_list(rows.values) or rows.values.ndim > 1 or rows.lengths.min() < 2:
        return False
    rises = (np.diff(rows.values) > 0) & (np.diff(rows.owners()) == 0)
    listed = to_host(head[classes.name]).tolist()
    one_hot = all(row == [1, 0] for row in listed) and classes.name not in RANKED_NAMES.split()
    return not (rises.any() or one_hot) and all(len(set(map(str, row))) == len(row) for row in listed)


def find_places(side: Side, ranked: bool | None) -> Found | None:
    """A column for each place, such as top1, top2, top3."""
    if side.overrides.keys() & {"prediction", "scores"} or ranked is False:
        return None
    groups: dict[tuple[str, str], dict[int, Field]] = defaultdict(dict)
    for field in side.scalars("int", "text"):
        if match := _PLACE.fullmatch(folded(field.name)):
            groups[match[1], match[3]][int(match[2])] = field
    for (prefix, _), group in groups.items():
        if len(group) < 2 or sorted(group) != list(range(1, len(group) + 1)):
            continue
        fields = [group[place] for place in sorted(group)]
        if prefix not in ("top", "rank") and not ranked:
            raise InputError(
                f"{side.table.name}: pass --ranked if {examples(field.name for field in fields)} are "
                "classes, best first; or choose one of them with --column prediction=NAME.",
                "--ranked",
            )
        side.bind("prediction", [field.name for field in fields], "name")
        kind = "text" if any(field.kind == "text" for field in fields) else "int"
        return Found(side, "prediction", kind, (len(fields),))
    return None
