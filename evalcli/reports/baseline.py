"""The earlier result that --max-drop compares with."""

import os
from contextlib import suppress
from typing import Any

import msgspec

from evalcli.errors import BaselineError, InputError, examples, nearest, shorten
from evalcli.formats.text.decoding import read_json
from evalcli.result import SCHEMA_VERSION, Result, RunResult

_EMPTY_IMAGE = 0xE220A8397B1DCDAF  # what `digest_unordered` gives an empty row


class Baseline:
    """One command's result, or a whole run's, from a file or from Python."""

    def __init__(self, source: Any, job: str | None = None) -> None:
        is_path = isinstance(source, str | os.PathLike)
        self.name, self._job = f"the baseline {os.fspath(source)}" if is_path else "the baseline", job
        document = read_json(os.fspath(source)) if is_path else msgspec.to_builtins(source)
        refusal = f"{self.name} is not a result that evalcli wrote with --json"
        if not isinstance(document, dict) or not {"schema_version", "command"} <= document.keys():
            raise InputError(f"{refusal}: it has no schema_version and command.")
        if document["schema_version"] != SCHEMA_VERSION:
            raise InputError(
                f"{self.name} has schema_version {document['schema_version']!r}, "
                f"and this release reads {SCHEMA_VERSION}. Upgrade evalcli."
            )
        try:
            self._document: Any = msgspec.convert(document, RunResult if "jobs" in document else Result)
        except msgspec.ValidationError as error:
            raise InputError(f"{refusal}: {error}.") from None

    def comparable(self, result: Result) -> Result:
        """The earlier result, once it is known to have measured the same thing as this one."""
        old = self._made_by(result.command)
        # A setting that only one side has comes from another release, and is no evidence of a change.
        before, settings = msgspec.json.decode(msgspec.json.encode([old.settings, result.settings]))
        changes = [
            f"{key} was {shorten(repr(before[key]))} and is now {shorten(repr(value))}"
            for key, value in settings.items()
            if before.get(key, value) != value
        ]
        if changes:
            raise BaselineError(
                f"{self.name} was made with other settings: {'; '.join(changes)}. "
                "Use the same settings, or make a new baseline with --json."
            )
        if difference := _label_difference(old, result):
            what = "labels or weights" if before.get("weights") or settings.get("weights") else "labels"
            raise BaselineError(
                f"{self.name} was made from other {what}: {difference}. "
                "Score the baseline's model on these labels, and save that with --json."
            )
        return old

    def _made_by(self, command: str) -> Result:
        if isinstance(self._document, Result):
            results = {"": self._document}
        else:
            jobs = {job.name: job.result for job in self._document.jobs}
            if self._job not in (None, *jobs):
                raise BaselineError(f"{self.name} has no job {self._job!r}. {nearest(str(self._job), jobs)}")
            results = {name: old for name, old in jobs.items() if old and self._job in (None, name)}
        if not results:
            job = self._job or "any job"
            raise BaselineError(f"{self.name} has no result for {job}: it failed in that run.")
        found = [name for name, old in results.items() if old.command == command]
        if not found:
            commands = examples(dict.fromkeys(old.command for old in results.values()))
            raise BaselineError(f"{self.name} was made by the command {commands}, not by {command!r}.")
        if len(found) > 1:
            raise BaselineError(
                f"{self.name} holds several {command} jobs ({examples(found)}). "
                "Give the --json of one job, or gate a job of that name with evalcli run."
            )
        return results[found[0]]


def _label_difference(old: Result, new: Result) -> str:
    """How the labels differ; empty if they do not."""
    if old.fingerprint == new.fingerprint:
        before, now = ((result.id_fingerprint or "").partition(":") for result in (old, new))
        return "some of the same ids have swapped labels" if before[0] == now[0] and before != now else ""
    if old.command in ("mean-ap", "nms") and "images" in old.counts and not old.scales:
        # Results without scales also summed a digest for each image that only the detections name.
        with suppress(ValueError):
            surplus = int(old.fingerprint or "", 16) - int(new.fingerprint or "", 16)
            if surplus * pow(_EMPTY_IMAGE, -1, 2**64) % 2**64 <= old.counts["images"]:
                return ""
    theirs, ours = (result.fingerprint or "missing" for result in (old, new))
    return f"its fingerprint is {theirs}, and this run's is {ours}"
