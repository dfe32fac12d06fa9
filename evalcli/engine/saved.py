"""State files: saving a run's totals, and merging those of several runs or shards."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from evalcli.engine.run import Judge
from evalcli.engine.settings import Analysis, MergeSettings, Resampling
from evalcli.engine.totals import WHOLE, Totals
from evalcli.errors import InputError, examples, shorten
from evalcli.formats.failures import damaged
from evalcli.formats.frames import frame_writer, read_frames
from evalcli.formats.listing import is_litter
from evalcli.formats.location import Location
from evalcli.inputs.batch import Shard
from evalcli.inputs.reading import Reading
from evalcli.options import defaults_of
from evalcli.result import Input, Result, Run
from evalcli.samples import Spec
from evalcli.state import Counts, Kept, Keyed, Lowest, State, Total
from evalcli.stream import usable_cores
from evalcli.tasks import task_type

_TALLIES: dict[str, Any] = {"total": Total, "counts": Counts, "keyed": Keyed, "kept": Kept, "lowest": Lowest}
_KINDS = {tally: kind for kind, tally in _TALLIES.items()}
_SAMPLED_FILES = 16
_SAMPLED_BYTES = 4096


class Part(Struct, frozen=True):
    """Shard `index` (from 1) of `of` of some input; a whole run is 1 of 1."""

    input: str
    index: int
    of: int


class Header(Struct, frozen=True):
    spec: Spec
    by: list[str]
    resampling: Resampling | None  # if intervals were asked for
    parts: list[Part]

    @classmethod
    def of(cls, reading: Reading, analysis: Analysis, shard: Shard) -> "Header":
        resampling = Resampling(**analysis.resampling()) if analysis.confidence_interval else None
        identity = _content_key(reading.files) if shard.parts > 1 else os.urandom(8).hex()
        # Shards that are weighed by different columns are of different inputs.
        identity += "".join(each.columns.get("weight", "") for each in reading.inputs)
        part = Part(identity, shard.part + 1, shard.parts)
        return cls(reading.spec, sorted(set(analysis.by)), resampling, [part])


def _content_key(files: Sequence[Location]) -> str:
    """The same for copies of the input on other machines: every file's size, and some bytes of a few."""
    key = hashlib.sha256()
    for index, path in enumerate(files):
        key.update((size := path.size()).to_bytes(8))
        if index % -(-len(files) // _SAMPLED_FILES) == 0:
            with path.open() as file:
                for start in (0, size // 2, max(size - _SAMPLED_BYTES, 0)):
                    file.seek(start)
                    key.update(file.read(_SAMPLED_BYTES))
    return key.hexdigest()[:16]


def pack(totals: Totals) -> list[Any]:
    return [
        [*key, {name: [_KINDS[type(tally)], tally.arguments()] for name, tally in state.tallies.items()}]
        for key, state in totals.states.items()
    ]


def unpack(packed: list[Any]) -> Totals:
    totals = Totals()
    for column, value, tallies in packed:
        state = State({name: _TALLIES[kind](**given) for name, (kind, given) in tallies.items()})
        totals[column, value].update(state)
    return totals


def save(path: str, header: Header, totals: Totals) -> None:
    with frame_writer(path) as write:
        write({"header": msgspec.to_builtins(header), "states": pack(totals)})


def load(path: str) -> tuple[Header, Totals]:
    frames = list(read_frames(path))
    try:
        (tree,) = frames
        return msgspec.convert(tree["header"], Header), unpack(tree["states"])
    except (ValueError, TypeError, KeyError) as error:
        raise damaged(path, f"it does not hold a state ({error})") from None


def state_files(sources: Sequence[str]) -> list[str]:
    found = (Location.of(source).files(lambda entry: not is_litter(entry)) for source in sources)
    files = [file.name for group in found for file in group]
    if not files:
        raise InputError(f"{examples(sources)} holds no state files. They are made with --save-state.")
    return files


def merge_states(files: Sequence[str], settings: MergeSettings, judge: Judge) -> Result:
    first, totals = load(files[0])
    holders = dict.fromkeys(first.parts, files[0])
    for path in files[1:]:
        header, more = load(path)
        _check_alike(files[0], first, path, header)
        for part in header.parts:
            if part in holders:
                what = f"Shard {part.index}/{part.of}" if part.of > 1 else "One run's state"
                raise InputError(f"{what} is given twice: in {holders[part]} and in {path}.")
            holders[part] = path
        totals.update(more)
    _check_complete(holders)
    totals.accept(judge.accepted)
    task = task_type(first.spec.command)
    task.verify(first.spec, totals[WHOLE])
    resampling = first.resampling
    if settings.confidence_interval and not resampling:
        if task.bootstraps(first.spec):
            advice = "save the states with --confidence-interval"
            raise InputError(f"{files[0]} holds no samples to resample: {advice}.")
        resampling = Resampling()
    result = totals.result(first.spec, resampling, usable_cores())
    result.run = Run(inputs=[Input(path) for path in files])
    judge.check(result)
    if settings.save_state:
        save(settings.save_state, msgspec.structs.replace(first, parts=list(holders)), totals)
    return result


def _check_alike(first_path: str, first: Header, path: str, header: Header) -> None:
    def described(header: Header) -> dict[str, Any]:
        spec = header.spec
        intervals = header.resampling and msgspec.to_builtins(header.resampling)
        analysis = {"by": header.by, "confidence_interval": intervals}
        return {"command": spec.command, **spec.settings, "class names": spec.classes} | spec.facts | analysis

    ours, theirs = described(first), described(header)
    # A default stands in for what a release lacked. But a state lacks `bins` for want of --calibration.
    defaults = defaults_of(task_type(first.spec.command).Settings) | {"bins": None}
    for key in ours | theirs:
        one, other = (each.get(key, defaults.get(key)) for each in (ours, theirs))
        if one != other:
            raise InputError(
                f"{first_path} and {path} differ in {key}: {shorten(repr(one))} against "
                f"{shorten(repr(other))}. Only states with the same settings and classes can be merged."
            )


def _check_complete(holders: dict[Part, str]) -> None:
    sets: dict[tuple[str, int], dict[int, str]] = defaultdict(dict)
    for part, path in holders.items():
        sets[part.input, part.of][part.index] = path
    for (key, count), present in sets.items():
        if len(present) < count:
            absent = (f"{index}/{count}" for index in range(1, count + 1) if index not in present)
            message = f"{count - len(present):,} of {count:,} shards are missing: {examples(absent, 20)}."
            if others := [paths for other, paths in sets.items() if other != (key, count) and other[1] > 1]:
                message += (
                    f" {min(present.values())} and {min(others[0].values())} are shards of different inputs, "
                    "or of different numbers of shards."
                )
            raise InputError(message)
    cuts: dict[str, str] = {}
    for (key, _), present in sets.items():
        if cuts.setdefault(key, path := min(present.values())) != path:
            raise InputError(f"{cuts[key]} and {path} are of one input, cut into shards twice.")
