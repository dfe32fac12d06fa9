"""Choosing the columns of a CoNLL file."""

from collections.abc import Sequence

from evalcli.errors import InputError, examples
from evalcli.formats.conll.layout import ConllLayout
from evalcli.formats.conll.table import LINES, PATH
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side
from evalcli.inputs.tags.roles import LABEL, PREDICTION, TOKENS
from evalcli.inputs.tokens import lines_role, path_role
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES, folded, is_usual
from evalcli.result import Evidence

CONLLU_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
USUAL_TITLES = {LABEL.name: LABEL_NAMES, PREDICTION.name: PREDICTION_NAMES}


def choose_in_conll(resolver: Resolver, side: Side, layout: ConllLayout, roles: Sequence[str]) -> None:
    """By default the last columns of entity tags, or else the last of all; in CoNLL-U, `upos`."""
    conllu = layout.indexed and layout.width == len(CONLLU_COLUMNS)
    titles = layout.titles or (CONLLU_COLUMNS if conllu else ())
    asked = [role for role in (*roles, TOKENS.name) if side.overrides.get(role, "none") != "none"]
    chosen = {role: _column_number(side, role, titles, layout.width) for role in asked}
    if conllu and len(roles) == 1 and not layout.has_types:
        chosen.setdefault(roles[0], CONLLU_COLUMNS.index("upos"))
    for role, usual in USUAL_TITLES.items():
        titled = [index for index, title in enumerate(layout.titles) if is_usual(title, usual)]
        if role in roles and len(titled) == 1 and titled[0] not in chosen.values():
            chosen.setdefault(role, titled[0])

    token = chosen.pop(TOKENS.name, layout.token)
    after_token = range(0 if token is None else token + 1, layout.width)
    columns = layout.entities or ([CONLLU_COLUMNS.index("upos")] if conllu else after_token)
    free = [index for index in columns if index not in (*chosen.values(), token)]
    wanted = [role for role in roles if role not in chosen]
    if len(free) < len(wanted):
        raise InputError(
            f"{side.table.name} has {len(free) + len(chosen)} column of tags; expected the true and then the "
            f"predicted tag on each line. Give the true tags with --labels, or the columns with {side.flag} "
            "label=N,prediction=N."
        )
    if wanted == [LABEL.name] == list(roles) and len(free) > 1 and layout.entities:
        _refuse_alike(side, layout, LABEL.name, *free[-2:])
    models = [index for index in free if index > chosen.get(LABEL.name, layout.width)]
    if wanted and len(models) > 1 and layout.entities:
        _refuse_alike(side, layout, PREDICTION.name, *models[-2:])
    chosen |= dict(zip(reversed(wanted), reversed(free), strict=False))

    for role in roles:
        by: Evidence = "values" if role in wanted else "name"
        side.bind(role, str(chosen[role] + 1), by)
        side.bind(lines_role(role), LINES, "file")
        side.bind(path_role(role), PATH, "file")
    unread = token is None or side.overrides.get(TOKENS.name) == "none"
    side.bind(TOKENS.name, None if unread else str((token or 0) + 1), "default")
    for other in [at for at in free if wanted and at in layout.entities and at not in chosen.values()][-1:]:
        role, instead = wanted[0], chosen | {wanted[0]: other}
        remedy = " ".join(side.asking(each, str(instead[each] + 1)) for each in wanted)
        message = f"column {chosen[role] + 1} was taken as the {role}, but column {other + 1} holds tags too."
        # Chunks, or gold tags before a prediction as conlleval has them, are no cause for doubt alone.
        outcomes = () if role == LABEL.name and _share_types(layout, other, chosen[role]) else ("perfect",)
        resolver.doubt("unused-column", f"{side.table.name}: {message} For that one,", remedy, *outcomes)


def _share_types(layout: ConllLayout, *columns: int) -> bool:
    """Chunks beside entities are told apart by their types; gold tags beside predicted ones are not."""
    first, second = ({tag[2:] for tag in layout.entities.get(index, ())} - {b""} for index in columns)
    return bool(first & second) or not (first and second)


def _column_number(side: Side, role: str, titles: Sequence[str], width: int) -> int:
    name = side.overrides[role]
    numbers = {str(number): index for index in range(width) for number in (index + 1, index - width)}
    by_title = {folded(title): index for index, title in enumerate(titles)}
    if (index := numbers.get(name, by_title.get(folded(name)))) is None:
        named = f", or one of {examples(titles, 12)}" if titles else ""
        raise InputError(
            f"{side.table.name}: no column {name!r} for {side.flag} {role}; expected a number from 1 to "
            f"{width}, or from -1 for the last{named}."
        )
    return index


def refuse_other_level(side: Side, layout: ConllLayout, true: int) -> None:
    """Two files may each have a column for each level of nested entities, as GermEval's do."""
    predicted = int(str(side.chosen[PREDICTION.name])) - 1
    guessed = PREDICTION.name not in side.overrides and not layout.titles
    if guessed and true != predicted and {true, predicted} <= layout.entities.keys():
        raise _ambiguous(side, PREDICTION.name, true, predicted)


def _ambiguous(side: Side, role: str, before: int, last: int, advice: str = "") -> InputError:
    return InputError(
        f"{side.table.name}: columns {before + 1} and {last + 1} could each be the "
        f"{'true' if role == LABEL.name else 'predicted'} tags. Choose one with {side.flag} {role}=N.{advice}"
    )


def _refuse_alike(side: Side, layout: ConllLayout, role: str, before: int, last: int) -> None:
    if _share_types(layout, before, last) or layout.token is None:
        lines = " If each line is a sentence, save a list for each as JSON Lines." * (layout.token is None)
        raise _ambiguous(side, role, before, last, lines)
