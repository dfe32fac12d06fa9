from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta

from evalcli import limits
from evalcli.errors import InputError
from evalcli.names import CONLL_ENDINGS
from evalcli.options import flag, option
from evalcli.schemes import IGNORE, SchemeName
from evalcli.settings.common import Lengths, OnDuplicate, TaskSettings

IgnoreIndex: TypeAlias = Annotated[int | None, option("Leave out the tokens with this label.", "N|none")]
TokenMask: TypeAlias = Annotated[Any, option("1 for each token that counts, 0 for the others.", path="data")]
Unit: TypeAlias = Literal["chars", "utf16", "bytes"]
Ends: TypeAlias = Literal["exclusive", "inclusive"]
# The settings that say how each side's offsets are counted.
COUNTING = {"label": ("label_offset_unit", "label_ends"), "prediction": ("offset_unit", "ends")}


def counting_flags(role: str, unit: str | None, ends: str | None) -> str:
    return " ".join(
        f"{flag(name)} {value}" for name, value in zip(COUNTING[role], (unit, ends), strict=True) if value
    )


class SpanF1Settings(TaskSettings, kw_only=True, frozen=True):
    """Entity precision, recall and F1 of tags, of spans as character offsets, or of extracted strings.

    Tags get conlleval's lenient reading, and the strict one as strict_f1; --strict concerns doubts.

    Example: evalcli span-f1 sample_data/tagging/tagged.conll
    """

    predictions: Annotated[
        Any, option("Predicted tags or entities: CoNLL, brat, or lists in a table.", path="data")
    ]
    match: Annotated[
        Literal["offsets", "text"] | None,
        option("Compare entities by their offsets, the default, or by their text."),
    ] = None
    partial: Annotated[bool, option("Add SemEval's partial_f1, boundary_f1 and type_f1.")] = False
    tag_map: Annotated[
        dict[str, str], option("Rename tags or types on both sides; NEW can be O, or ignore.", "OLD=NEW")
    ] = {}  # noqa: RUF012
    offset_unit: Annotated[Unit | None, option("What the predictions' offsets count; by default, chars.")] = (
        None
    )
    label_offset_unit: Annotated[
        Unit | None, option("What the labels' offsets count; by default, chars.")
    ] = None
    ends: Annotated[Ends | None, option("How the predicted spans end; by default, exclusive.")] = None
    label_ends: Annotated[Ends | None, option("How the true spans end; by default, exclusive.")] = None
    trim_spans: Annotated[bool | None, option("Drop the white space at the edges of entities.")] = None
    scheme: Annotated[SchemeName | None, option("The tagging scheme; by default, the true tags'.")] = None
    lengths: Lengths = None
    token_mask: TokenMask = None
    ignore_index: IgnoreIndex = -100
    on_duplicate: OnDuplicate = "error"
    output: Annotated[str | None, option("Write each error with its text.", path="write")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.partial and self.match == "text":
            raise InputError("--partial measures how spans overlap, so it cannot be given with --match text.")
        for old, new in self.tag_map.items():
            if new.strip().lower() in ("", "o", IGNORE) and new not in ("O", IGNORE):
                raise InputError(
                    f"--tag-map gives {old!r} the name {new!r}; expected a tag, a type, O or {IGNORE}."
                )


class ViterbiSettings(TaskSettings, kw_only=True, frozen=True):
    """Each sequence's best path of tags. With labels, its accuracy; with a scheme too, its entity F1.

    The strict reading of tags is the metric strict_f1; --strict concerns doubts about the input.

    Example: evalcli viterbi predictions.npy --labels label_ids.npy --classes config.json --scheme bio
    """

    emissions: Annotated[Any, option("Each token's scores for each tag: (B, L, N), or lists.", path="data")]
    transitions: Annotated[Any, option("The (N, N) scores of moves; -inf forbids one.", path="data")] = None
    transitions_layout: Annotated[
        Literal["from-to", "to-from"],
        option("Whether the rows of the transitions are the earlier tag or the later."),
    ] = "from-to"
    start_transitions: Annotated[Any, option("The (N,) scores of starting in each tag.", path="data")] = None
    end_transitions: Annotated[Any, option("The (N,) scores of ending in each tag.", path="data")] = None
    include_bos_eos_tag: Annotated[
        bool, option("Take the start scores from the transitions' last row, and the end from the one before.")
    ] = False
    scheme: Annotated[
        SchemeName | None, option("Forbid what this tagging scheme does, and score entities.")
    ] = None
    lengths: Lengths = None
    token_mask: TokenMask = None
    ignore_index: IgnoreIndex = -100
    marginals: Annotated[bool, option("Add each path's probability and each chosen tag's marginal.")] = False
    n_best: Annotated[
        Annotated[int, Meta(ge=1, le=limits.PATHS)] | None,
        option("Find this many paths of each sequence, and whether the true one is among them.", "N"),
    ] = None
    on_duplicate: OnDuplicate = "error"
    output: Annotated[str | None, option("Write the paths: a table, .npy or .conll.", path="write")] = None
    output_scores: Annotated[str | None, option("Write the paths' scores.", path="write")] = None

    @property
    def writes_conll(self) -> bool:
        return (self.output or "").lower().endswith((*CONLL_ENDINGS, ".txt"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.include_bos_eos_tag:
            return
        if self.transitions is None:
            raise InputError("--include-bos-eos-tag reads two rows of a matrix, so it needs --transitions.")
        if self.start_transitions is not None or self.end_transitions is not None:
            raise InputError(
                "--include-bos-eos-tag sets the start and end scores, so it cannot be given with "
                "--start-transitions or --end-transitions."
            )
