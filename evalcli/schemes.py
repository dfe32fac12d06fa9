"""Tag names and tagging schemes. One table a scheme constrains decoding and defines the strict reading."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from evalcli.kernels.spans import JOINS, LETTERS, MOVES, moves
from evalcli.ragged import Array

SchemeName: TypeAlias = Literal[
    "io", "iob1", "bio", "iob2", "ioe1", "ioe2", "bioes", "iobes", "bilou", "bmes"
]

IGNORE = "ignore"  # in a map of tags
PREFIXES = LETTERS + "LUM"
_READ_AS = np.array([LETTERS.index(letter) for letter in LETTERS + "ESI"], np.uint8)
_TAG = re.compile(rf"([{PREFIXES[1:]}])(?:[-_](.+))?|(.+)-([{PREFIXES[1:]}])")


class Scheme(NamedTuple):
    """The letters that may open and close a span, and those that must where it touches one of its type."""

    name: str
    opens: str
    closes: str
    opens_touching: str = ""
    closes_touching: str = ""

    @property
    def letters(self) -> str:
        return "OI" + "".join(self[1:])

    def table(self) -> Array:
        """(2, moves): whether a move rightly closes the span behind it, and rightly opens the one ahead."""
        closes = [old in "O" + (same * self.closes_touching or self.closes) for old, _, same in MOVES]
        opens = [new in "O" + (same * self.opens_touching or self.opens) for _, new, same in MOVES]
        return np.asarray(np.array([closes, opens]) | JOINS)


# Where the gold tags suit several equally, the earlier is taken.
SCHEMES = (
    Scheme("io", opens="I", closes="I"),
    Scheme("bio", opens="B", closes="BI"),
    Scheme("iob1", opens="I", closes="BI", opens_touching="B"),
    Scheme("ioe2", opens="IE", closes="E"),
    Scheme("ioe1", opens="IE", closes="I", closes_touching="E"),
    Scheme("bioes", opens="BS", closes="ES"),  # BILOU and BMES too: L is E, U is S and M is I
)
CLOSES, OPENS = np.stack([scheme.table() for scheme in SCHEMES], axis=1)  # each (schemes, moves)
ALLOWED = CLOSES & OPENS
FOREIGN = np.array([[LETTERS[read] not in scheme.letters for read in _READ_AS] for scheme in SCHEMES])

_ALIASES = {"iob2": "bio", "iobes": "bioes"}
_SPELLINGS = {"bilou": "LU", "bmes": "M"}


def canonical(name: str | None) -> str | None:
    return None if name is None else _ALIASES.get(name, name)


def scheme_index(name: str) -> int:
    return [scheme.name for scheme in SCHEMES].index("bioes" if name in _SPELLINGS else name)


def scheme_name(index: int, used: Array) -> str:
    """A scheme's name as it is spelt in tags with the prefixes flagged in `used`."""
    for name, prefixes in _SPELLINGS.items():
        if scheme_index(name) == index and any(used[PREFIXES.index(prefix)] for prefix in prefixes):
            return name
    return SCHEMES[index].name


def likely_schemes(used: Array, invalid: Array) -> list[int]:
    """The schemes that gold tags may be in, best first: one, unless others are about as good.

    `used` flags their prefixes, and `invalid` counts their ill-formed spans in each scheme.
    """
    fitting = np.flatnonzero(~(FOREIGN & used).any(axis=1)).tolist()
    best, *others = sorted(fitting, key=invalid.__getitem__)
    return [best, *(index for index in others if invalid[index] < 2 * invalid[best])]


def parse_tag(name: str, bare_types: bool = False) -> tuple[str, str] | None:
    """The prefix and type of `B-PER`, `B_PER`, `PER-B`, `B` or `O`. With `bare_types`, `PER` is `I-PER`."""
    name = name.strip()
    if name == "O":
        return "O", ""
    if found := _TAG.fullmatch(name):
        return found[1] or found[4], found[2] or found[3] or ""
    is_type = bare_types and name and not name.isdecimal() and not is_special(name)
    return ("I", name) if is_type else None


class TagSet:
    """What each of a list of tag names means. A name that is no tag is flagged, and reads as `O`."""

    def __init__(self, names: Sequence[str], bare_types: bool = False) -> None:
        parsed = [parse_tag(name, bare_types) for name in names]
        parts = [part or ("O", "") for part in parsed]
        self.names = names
        self.is_tag = np.array([part is not None for part in parsed], bool)
        self.prefixes = np.array([PREFIXES.index(prefix) for prefix, _ in parts], np.uint8)
        self.letters = _READ_AS[self.prefixes]
        ids = {kind: index for index, kind in enumerate(dict.fromkeys(kind for _, kind in parts))}
        self.type_names = list(ids)
        self.types = np.array([ids[kind] for _, kind in parts], np.int32)

    def allowed(self, scheme: int) -> tuple[Array, Array, Array]:
        """Flags for the moves (N, N) as [from, to], the starts (N,) and the ends (N,) that are legal."""
        legal, nothing = ALLOWED[scheme], np.zeros_like(self.letters)
        steps = legal[moves(self.letters[:, None], self.letters, self.types[:, None] == self.types)]
        starts = legal[moves(nothing, self.letters, nothing)]
        ends = legal[moves(self.letters, nothing, nothing)]
        return steps & self.is_tag, starts & self.is_tag, ends


def is_special(name: str) -> bool:
    """Such as <pad>, [CLS], or X for a later piece of a word."""
    return bool(re.fullmatch(r"<.*>|\[.*\]|_*PAD_*|X", name))


def not_a_tag(name: str, mappable: bool = False) -> str:
    """`mappable` says that the command has --tag-map."""
    if not name.strip():
        return "the tag is missing. If this is padding, pass --lengths or --token-mask."
    if mappable and is_filler(name):
        as_outside, left_out = (shlex.quote(f"{name[:80]}={new}") for new in ("O", IGNORE))
        return (
            f"{name[:80]!r} is not an entity tag. To read it as O, pass --tag-map {as_outside}; to leave out "
            f"the tokens that have it as their true tag, --tag-map {left_out}, or --lengths or --token-mask. "
            "For parts of speech, use `evalcli accuracy`."
        )
    if is_special(name):
        return (
            f"{name[:80]!r} is not an entity tag. To leave such tokens out, pass --lengths or --token-mask; "
            "for parts of speech, use `evalcli accuracy`."
        )
    if name.strip().isdecimal():
        return f"the tag {name!r} is an id. Give the tag names in id order with --classes."
    return (
        f"{name[:80]!r} is not an entity tag; expected O or a prefixed type such as B-PER. For one class a "
        "token, as parts of speech are, use `evalcli accuracy`; for bare entity types, --scheme io."
    )


def is_filler(name: str) -> bool:
    """A special tag, or the dash that spaCy gives a token that fits no span."""
    return is_special(name) or name in ("-", "_")


def renamed(name: str, tag_map: Mapping[str, str]) -> str:
    """A tag or a type by its own entry, or else by that of its type. O and `IGNORE` take no prefix."""
    kind = (parse_tag(name) or ("", ""))[1]
    if name in tag_map or not kind or kind not in tag_map:
        return tag_map.get(name, name)
    if (new := tag_map[kind]) in ("O", IGNORE):
        return new
    return name[:2] + new if name[2:] == kind else new + name[-2:]


def not_in_scheme(name: str, scheme: str) -> str:
    return f"the tag {name!r} does not belong to --scheme {scheme}. Give the scheme that the tags are in."
