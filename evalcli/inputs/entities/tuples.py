"""What stands where in entities that are tuples, such as [0, 3, "PER"] or ("Ann", "PER")."""

import re
from collections.abc import Sequence

from evalcli.errors import InputError, examples
from evalcli.inputs.classes import class_number
from evalcli.inputs.entities.layouts import ASKED
from evalcli.inputs.roles import Side

Items = Sequence[Sequence[str]]  # the first few, with every value as text
WIDEST = 5
_SCORE = re.compile(r"-?\d*\.\d+(e.*)?")


def find_places(side: Side, items: Items) -> dict[str, int]:
    """The two whole numbers are the offsets. Of two texts, the mention is the one as long as the span."""
    if not 2 <= (width := len(items[0])) <= WIDEST:
        return {}
    numbers = {str(at + 1): at for at in range(width)}
    places = {key: numbers[name] for key, name in side.overrides.items() if key in ASKED and name in numbers}
    free = [at for at in range(width) if at not in places.values()]
    whole = [at for at in free if 2 * sum(class_number(item[at]) is not None for item in items) > len(items)]
    if len(whole) > 1 and "start" not in places:
        if 2 < len(whole) < len(free):
            raise InputError(
                f"{side.table.name}: the entity {examples(items[:1])} has more than two whole numbers. Say "
                f"what stands where, counting from 1, with {side.flag} start=N,end=N,type=N."
            )
        places |= {"start": whole[0], "end": whole[1]}
    texts = [at for at in free if at not in places.values() and not _SCORE.fullmatch(items[0][at])][:2]
    if not {"start", "end"} <= places.keys():
        order = ["mention", "type"] if len(texts) + len(places) == 2 else []
    elif len(texts) < 2:
        order = ["type", "mention"]
    else:
        fits = [are_mentions(items, places["start"], places["end"], at) for at in texts]
        leads = fits[0] if fits[0] != fits[1] else texts[0] < places["start"]
        order = ["mention", "type"] if leads else ["type", "mention"]
    found = zip((key for key in order if key not in places), texts, strict=False)
    return places | {key: at for key, at in found if key not in side.overrides}


def are_mentions(items: Items, start: int, end: int, at: int) -> bool:
    """Whether most of the texts at a place are as long as their spans, whose ends may be inclusive."""
    spans = [(class_number(item[start]), class_number(item[end]), len(item[at])) for item in items]
    fits = [
        size - last + first in (0, 1) for first, last, size in spans if not (first is None or last is None)
    ]
    return 2 * sum(fits) > len(fits)
