"""Opening tags that are already decoded: CoNLL files, or lists in any table."""

import os
from collections.abc import Mapping
from itertools import chain
from typing import Any

from evalcli.errors import InputError
from evalcli.formats import known_ending, open_table, paths
from evalcli.formats.conll import ENDINGS, ConllTable, open_conll
from evalcli.formats.conll_layout import Layout
from evalcli.formats.table import Table
from evalcli.inputs.roles import Role, Side, loose
from evalcli.inputs.sequences import LABEL, PREDICTION, TOKENS, as_sequences
from evalcli.inputs.source import Source
from evalcli.inputs.tables import open_sides
from evalcli.inputs.tag_columns import USUAL_TITLES, choose_in_conll, refuse_other_level
from evalcli.inputs.tag_source import LinedUpTags
from evalcli.inputs.token_rows import SENTENCE_KEYS, sentence_key

LABEL_TOKENS = "label_tokens"


def is_conll(source: Any) -> bool:
    """Whether `source` names files with a CoNLL ending, or text with tagged tokens in sentences."""
    path = _text_file(source)
    if path is None or paths.ending(path) in ENDINGS:
        return path is not None
    try:
        table = ConllTable(path)
        layout = table.layout
        if layout is None or layout.width < 2:
            return False
        if layout.has_types and paths.ending(path) != ".tsv":
            return True
        head = table.read([str(layout.width)], 2)[str(layout.width)].tolist()
    except (InputError, KeyError):  # the reader for its ending will say what is wrong
        return False
    keyed = any(loose(title) in SENTENCE_KEYS for title in layout.titles)
    if keyed or any(loose(head[0][0]) in usual for usual in USUAL_TITLES.values()):  # a table's header
        return False
    if layout.has_types:
        return True
    if all(any(map(str.isdigit, tag)) for tag in chain(*head)):
        return False
    # Without a blank line, only capitals tell parts of speech from class names with spaces in them.
    return len(head) > 1 or (layout.width > 2 and not layout.tabbed and "".join(head[0]).isupper())


def _text_file(source: Any, *endings: str) -> str | None:
    """The first file of `source`, unless only another format can be meant."""
    if not isinstance(source, str | os.PathLike) or paths.split_member(os.fspath(source))[1]:
        return None
    path = paths.expand(source)[0]
    return path if paths.ending(path) in (".tsv", *endings) or not known_ending(path) else None


def open_tags(source: Any, name: str, lengths: Any = None) -> tuple[Table, Layout | None]:
    """A table with a row for each sentence, and its layout if it is CoNLL."""
    path = _text_file(source, ".csv")
    if path and (is_conll(source) or not _is_table(path)):
        return open_conll(os.fspath(source))
    return as_sequences(open_table(source, name), 1, lengths), None


def _is_table(path: str) -> bool:
    try:
        table = open_table(path)
    except InputError:
        if paths.ending(path) == ".csv" and not _is_delimited(path):
            raise
        return False
    if table.format != "CSV" or sentence_key(table) or any(field.shape for field in table.fields.values()):
        return True
    return paths.ending(path) == ".csv" and not _is_delimited(path)


def _is_delimited(path: str) -> bool:
    """Whether a spreadsheet saved CoNLL as CSV."""
    layout = ConllTable(path).layout
    return bool(layout and layout.entities)


def open_tag_sides(
    predictions: Any,
    labels: Any,
    column: Mapping[str, str],
    labels_column: Mapping[str, str],
    text: bool,
    lengths: Any = None,
) -> tuple[Side, Side]:
    """The predictions' side and the labels', with their tags chosen.

    Tokens are read if their `text` is wanted, or if both sides have some to compare.
    """
    table, layout = open_tags(predictions, "predictions", lengths)
    other, other_layout = (None, layout) if labels is None else open_tags(labels, "labels", lengths)
    first, second = open_sides(table, other, column, labels_column)
    if first is not second:
        choose_tags(first, layout, PREDICTION)
        choose_tags(second, other_layout, LABEL)
        alike = layout and other_layout and layout.entities.keys() == other_layout.entities.keys()
        if layout and alike and first.table.files != second.table.files:
            refuse_other_level(first, layout, int(str(second.chosen[LABEL.name])) - 1)
    elif layout:
        choose_in_conll(first, layout, (LABEL.name, PREDICTION.name))
    elif first.find(LABEL):
        choose_tags(first, None, PREDICTION)
    else:
        raise first.missing(LABEL, ", or give the true tags with --labels")
    keep_tokens(
        first, second, text or (first is not second and TOKENS.name in first.chosen.keys() & second.chosen)
    )
    return first, second


def choose_tags(side: Side, layout: Layout | None, role: Role) -> None:
    """Choose a side's one column of tags, and its tokens if it has any."""
    if layout:
        choose_in_conll(side, layout, [role.name])
        return
    side.find(TOKENS)
    if side.find(role):
        return
    if role is PREDICTION and not any(map(role.fits, side.free())):
        for field in (field for field in side.free() if len(field.shape) > 1):
            raise InputError(
                f"{side.table.name} holds {field.kind} scores for each token; expected {role.expects}. "
                "To decode and score them, use `evalcli viterbi`."
            )
    if not side.only(role):
        raise side.missing(role)


def keep_tokens(first: Side, second: Side, wanted: bool) -> None:
    """Leave the tokens unread unless they are `wanted`. Those of a second side become `label_tokens`."""
    if first is not second and TOKENS.name in second.chosen:
        second.chosen[LABEL_TOKENS] = second.chosen.pop(TOKENS.name)
    if not wanted:
        first.chosen.pop(TOKENS.name, None)
        second.chosen.pop(LABEL_TOKENS, None)


def open_tag_source(
    predictions: Any, labels: Any, column: Mapping[str, str], labels_column: Mapping[str, str]
) -> Source:
    """For scoring token by token. From CoNLL, the tags are text."""
    first, second = open_tag_sides(predictions, labels, column, labels_column, text=False)
    keep_tokens(first, second, wanted=False)
    return LinedUpTags([first, second])
