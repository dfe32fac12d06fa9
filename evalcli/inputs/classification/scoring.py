"""The rules by which one label a row is scored, with the defaults that depend on the input."""

import shlex
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalcli.errors import InputError, examples, nearest
from evalcli.inputs.classes import ClassSet
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.layout import Layout, not_binary
from evalcli.inputs.classification.scores import Bounds
from evalcli.inputs.classification.wide import class_of_column
from evalcli.inputs.reading import Resolver
from evalcli.names import folded
from evalcli.samples import ROUNDING
from evalcli.settings.accuracy import AccuracySettings, is_ranked


def find_rules(
    resolver: Resolver, settings: AccuracySettings, layout: Layout, found: Found, classes: ClassSet
) -> tuple[dict[str, Any], Bounds | None]:
    """A spec's settings, and the bounds of the scores if they are taken for probabilities."""
    has_scores, most = layout.has_scores, 2 if layout.kind == "binary" else layout.width
    top_k = sorted(set(settings.top_k or ([1, 5] if most >= 5 + has_scores else [1])))
    if top_k[-1] > most:
        held = f"scores for {most} classes" if has_scores else f"only the best {most} of the classes"
        raise InputError(f"--top-k {top_k[-1]} is too large: {found.name} has {held}.")
    rules, bounds = {"top_k": top_k, "ties": settings.ties} | settings.scoring(), None
    if layout.kind == "binary":
        default, given = 0.0 if settings.score_type == "logits" else 0.5, settings.decision_threshold
        rules["decision_threshold"] = default if given is None else given
        resolver.setting("decision_threshold", rules["decision_threshold"], "default")
        rules |= {} if _positive_class(resolver, settings, found, classes) else {"positive_class": 0}
    elif settings.positive_class is not None:
        raise not_binary("positive_class", found)
    elif settings.auc and layout.width == 2 and found.kind == "float" and not layout.sequential:
        _warn_of_two_logits(resolver, found)
    if settings.calibration:
        rules["bins"] = settings.bins
    if settings.calibration and has_scores:
        scores = replace(found, role="scores") if "scores" in found.side.chosen else found
        head = scores.head() if settings.score_type == "auto" else np.zeros(0)
        guess = "logits" if ((head < 0) | (head > 1 + ROUNDING)).any() else "probabilities"
        rules["score_type"] = guess if settings.score_type == "auto" else settings.score_type
        resolver.setting("score_type", rules["score_type"], "values")
        bounds = Bounds("--score-type logits") if rules["score_type"] == "probabilities" else None
    if layout.kind == "binary" and settings.decision_threshold is None and settings.score_type != "logits":
        bounds = Bounds("--decision-threshold 0", needed=settings.calibration or not is_ranked(rules))
    return rules, bounds


def _warn_of_two_logits(resolver: Resolver, found: Found) -> None:
    head = found.head(1024)
    pairs = head.reshape(2, -1) if found.wide else head[: len(head) // 2 * 2].reshape(-1, 2).T
    if np.isfinite(pairs).all() and np.ptp(pairs.sum(axis=0)) > 0.05:
        resolver.warnings.append(
            "Each of the two classes' scores was ranked by itself. If they are logits, it is their "
            "difference that decides: pass --positive-class NAME --score-type logits."
        )


def _positive_class(resolver: Resolver, settings: AccuracySettings, found: Found, classes: ClassSet) -> int:
    """The id of the class that the one score is of. A column such as prob_fraud names it."""
    names, asked, wide = list(classes.names or "01"), settings.positive_class, found.wide
    if asked is not None and asked not in names:
        asked = {"false": "0", "true": "1"}.get(asked.lower(), asked)
    if asked is not None and asked not in (*names, "0", "1"):
        raise InputError(f"--positive-class: there is no class {asked!r}. {nearest(asked, names)}")
    if asked is None and settings.classes is None and wide and not (wide.numbered or wide.ends_positive):
        raise InputError(
            f"{found.name} has scores for {examples(names)}. Choose one with --positive-class NAME."
        )
    named = (
        [] if wide else [name for name in names if folded(name) == folded(class_of_column(found.chosen[0]))]
    )
    name = asked or (named[0] if len(named) == 1 else names[1])
    resolver.setting("positive_class", name, "name" if len(named) == 1 else "default")
    positive = names.index(name) if name in names else int(name)
    if len(named) == 1 and named != [names[positive]]:
        message = f"Column {found.chosen[0]!r} was read as the score of {names[positive]!r}."
        message += f" If it is that of {named[0]!r},"
        resolver.doubt("class-order", message, shlex.join(["--positive-class", named[0]]))
    return positive
