from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta

from evalcli import limits
from evalcli.errors import InputError
from evalcli.names import CONLL_ENDINGS
from evalcli.options import option
from evalcli.schemes import SchemeName
from evalcli.settings.common import Lengths, OnDuplicate, TaskSettings

IgnoreIndex: TypeAlias = Annotated[int | None, option("Leave out the tokens with this label.", "N|none")]
TokenMask: TypeAlias = Annotated[Any, option("1 for each token that counts, 0 for the others.", path="data")]


class SpanF1Settings(TaskSettings, kw_only=True, frozen=True):
    """Entity precision, recall and F1 of decoded tags, by conlleval's lenient reading and the strict one.

    The strict reading of tags is the metric strict_f1; --strict concerns doubts about the input.

    Example: evalcli span-f1 sample_data/tagging/tagged.conll
    """

    predictions: Annotated[Any, option("Predicted tags: CoNLL, or a list for each sentence.", path="data")]
    scheme: Annotated[SchemeName | None, option("The tagging scheme; by default, the true tags'.")] = None
    lengths: Lengths = None
    token_mask: TokenMask = None
    ignore_index: IgnoreIndex = -100
    on_duplicate: OnDuplicate = "error"
    output: Annotated[str | None, option("Write each error with its text.", path="write")] = None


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
