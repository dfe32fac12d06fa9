"""The usual names of columns and files, and comparing names as people type them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache

# Each group holds names of equal standing, and earlier groups win.
LABEL_NAMES = (
    "label labels true_label true_labels y_true target targets gold gold_label ground_truth truth gt gt_label"
    " label_id label_ids true_class actual actual_label true reference references correct_label"
    " correct_answer gold_answer",
    "y y_test y_val class class_id category category_id label_name class_name gold_tags true_tags true_id"
    " true_idx label_idx class_idx label_index class_index actual_class expected answer",
    "tag tags tag_ids ner_tags pos_tags upos",
)
PREDICTION_NAMES = (
    "prediction predictions pred preds predicted y_pred y_hat pred_label pred_labels predicted_label"
    " predicted_labels pred_class predicted_class pred_id pred_ids pred_tags predicted_tags"
    " pred_idx y_preds prediction_label",
)
SENTENCE_NAMES = ("sentence_id", "sent_id", "sentence_idx sentence_no", "sentence sent", "sequence_id seq_id")

_SCHEME_ENDINGS = (".iob", ".iob1", ".iob2", ".bio", ".bioes", ".iobes", ".bilou", ".bmes")
CONLL_ENDINGS = (".conll", ".conllu", ".conllx", *_SCHEME_ENDINGS)
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[ _-]+(?=[^\W\d_])")


@lru_cache(maxsize=1 << 16)
def folded(name: str) -> str:
    """A name without regard to letter case, spaces or dashes."""
    return re.sub(r"[^\w<>]|_", "", unicodedata.normalize("NFC", name).casefold())


def spelt_alike(classes: Iterable[str]) -> list[list[str]]:
    """The sets of class names that a reader would take for one. Single letters may well differ by case."""
    spellings = defaultdict(list)
    for name in sorted(set(classes)):
        bare = unicodedata.normalize("NFKC", name).casefold().strip(".*\"' ")
        spellings[_BETWEEN_WORDS.sub("", bare) or name].append(name)
    return [names for names in spellings.values() if len(names) > 1 and max(map(len, names)) > 1]


def near_misses(
    predicted: Iterable[str], true: Iterable[str], fold: Callable[[str], str] = folded
) -> list[list[str]]:
    """Names that only the predictions use, each with the true name that it folds to."""
    known = set(true)
    spellings = {fold(name): name for name in sorted(known)}
    strays = sorted(set(predicted) - known)
    return [[name, spellings[fold(name)]] for name in strays if fold(name) in spellings]


def is_usual(name: str, groups: Sequence[str]) -> bool:
    return any(folded(name) in _folded_group(group) for group in groups)


@cache
def _folded_group(group: str) -> frozenset[str]:
    return frozenset(map(folded, group.split()))


def short_names(paths: Sequence[str]) -> list[str]:
    """The fewest last parts of the paths that tell them apart, or else their numbers too."""
    parts = [os.path.normpath(path).split(os.sep) for path in paths]
    for count in range(1, 1 + max(map(len, parts))):
        if len(set(names := ["/".join(each[-count:]) for each in parts])) == len(paths):
            return names
    return [f"{each[-1]} ({number})" for number, each in enumerate(parts, 1)]
