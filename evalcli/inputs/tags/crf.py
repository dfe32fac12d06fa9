"""The tags and the scores of moves that decoding runs on."""

import shlex
from collections.abc import Sequence

import numpy as np

from evalcli.errors import InputError, examples
from evalcli.inputs.reading import Resolver
from evalcli.inputs.tags.transitions import CRF_PARTS, read_scores, stored_as
from evalcli.kernels.backend import Crf
from evalcli.kernels.digest import digest
from evalcli.options import flag
from evalcli.schemes import FOREIGN, TagSet, is_special, not_a_tag, not_in_scheme, scheme_index
from evalcli.settings.tagging import ViterbiSettings


def tag_names(names: Sequence[str] | None, count: int, bos_eos: bool, emissions: str) -> list[str] | None:
    if names is None:
        return None
    if bos_eos and len(names) == count - 2:
        return [*names, "<eos>", "<bos>"]
    if len(names) != count:
        raise InputError(
            f"{emissions} has scores for {count} tags, but --classes has {len(names)} names: "
            f"{examples(names)}. Expected one for each, in id order."
        )
    return list(names)


def load_crf(resolver: Resolver, settings: ViterbiSettings, count: int, names: Sequence[str] | None) -> Crf:
    transitions = read_scores(resolver, "transitions", (count, count), names)
    for name in CRF_PARTS[:1] if settings.include_bos_eos_tag else CRF_PARTS:
        for table in resolver.tables.values() if getattr(settings, name) is None else ():
            if table.members and stored_as(table, name):
                message = (
                    f"{table.name} holds {name}, which were not used. To decode with them, pass the file"
                )
                remedy = f"{flag(name)} {shlex.quote(table.name)}"
                resolver.doubt("unused-scores", f"{message} as {flag(name)} too.", remedy)
    if settings.transitions_layout == "to-from":
        transitions = np.ascontiguousarray(transitions.T)
    if not settings.include_bos_eos_tag:
        start = read_scores(resolver, "start_transitions", (count,))
        return Crf(transitions, start, read_scores(resolver, "end_transitions", (count,)))
    if count < 2:
        raise InputError("--include-bos-eos-tag needs at least two tags, but the emissions have one.")
    return Crf(transitions, transitions[-1], transitions[-2])


def fingerprint(crf: Crf) -> str:
    return f"{int(digest(*(digest(part)[None] for part in crf))[0]):016x}"


def scheme_tags(names: Sequence[str] | None, scheme: str, bos_eos: bool) -> TagSet:
    """What the tags mean. Special ones are never chosen, and any other must belong to the scheme."""
    if names is None:
        raise InputError(
            "--scheme needs the tags' names. Give them in id order with --classes.", "--classes FILE"
        )
    special = [is_special(name) or (bos_eos and n >= len(names) - 2) for n, name in enumerate(names)]
    tags = TagSet(["" if flag else name for name, flag in zip(names, special, strict=True)], scheme == "io")
    index = scheme_index(scheme)
    for tag, name in enumerate(names):
        if not (tags.is_tag[tag] or special[tag]):
            raise InputError(f"--classes, id {tag}: {not_a_tag(name)} To decode such tags, drop --scheme.")
        if FOREIGN[index, tags.prefixes[tag]]:
            raise InputError(f"--classes, id {tag}: {not_in_scheme(name, scheme)}")
    moves, starts, ends = tags.allowed(index)
    inside = tags.letters != 0
    whole = starts & (ends | moves[:, ends & inside].any(axis=1))  # opens a span of one token or of two
    if inside.any() and not whole[inside].any():
        raise InputError(f"--scheme {scheme} can make no entity of the tags {examples(names, 8)}.")
    return tags


def constrained(crf: Crf, tags: TagSet, scheme: str) -> Crf:
    allowed = tags.allowed(scheme_index(scheme))
    return Crf(*(np.where(legal, scores, -np.inf) for legal, scores in zip(allowed, crf, strict=True)))
