"""The earlier result that --max-drop compares with."""

import os
from typing import Any

import msgspec

from evalcli.errors import InputError, examples, nearest, shorten
from evalcli.formats.text import read_json
from evalcli.result import SCHEMA_VERSION, Result, RunResult


class Baseline:
    """One command's result, or a whole run's, from a file or from Python."""

    def __init__(self, source: Any, job: str | None = None) -> None:
        is_path = isinstance(source, str | os.PathLike)
        self.name = f"the baseline {os.fspath(source)}" if is_path else "the baseline"
        document = self._decode(read_json(os.fspath(source)) if is_path else msgspec.to_builtins(source))
        self._results = {"": document} if isinstance(document, Result) else self._jobs(document, job)

    def comparable(self, result: Result) -> Result:
        """The earlier result, once it is known to have measured the same thing as this one."""
        found = {job: old for job, old in self._results.items() if old.command == result.command}
        if not found:
            commands = examples(dict.fromkeys(old.command for old in self._results.values()))
            raise InputError(f"{self.name} was made by the command {commands}, not by {result.command!r}.")
        if len(found) > 1:
            raise InputError(
                f"{self.name} holds several {result.command} jobs ({examples(found)}). "
                "Give the --json of one job, or gate a job of that name with evalcli run."
            )
        (old,) = found.values()
        # A setting that only one side has comes from another release, and is no evidence of a change.
        settings = msgspec.json.decode(msgspec.json.encode(result.settings))
        before = msgspec.json.decode(msgspec.json.encode(old.settings))
        changes = [
            f"{key} was {shorten(repr(before[key]))} and is now {shorten(repr(value))}"
            for key, value in settings.items()
            if before.get(key, value) != value
        ]
        if changes:
            raise InputError(
                f"{self.name} was made with other settings: {'; '.join(changes)}. "
                "Use the same settings, or make a new baseline with --json."
            )
        if old.fingerprint != result.fingerprint:
            raise InputError(
                f"{self.name} was made from other labels: its fingerprint is {old.fingerprint or 'missing'}, "
                f"and this run's is {result.fingerprint or 'missing'}. "
                "Score the baseline's model on these labels, and save that with --json."
            )
        (old_ids, _, old_labels), (ids, _, labels) = (
            (r.id_fingerprint or "").partition(":") for r in (old, result)
        )
        if old_ids == ids and old_labels != labels:
            raise InputError(
                f"{self.name} was made from other labels: some of the same ids have swapped labels. "
                "Score the baseline's model on these labels, and save that with --json."
            )
        return old

    def _decode(self, document: Any) -> Result | RunResult:
        refusal = f"{self.name} is not a result that evalcli wrote with --json"
        if not isinstance(document, dict) or not {"schema_version", "command"} <= document.keys():
            raise InputError(f"{refusal}: it has no schema_version and command.")
        if document["schema_version"] != SCHEMA_VERSION:
            raise InputError(
                f"{self.name} has schema_version {document['schema_version']!r}, "
                f"and this release reads {SCHEMA_VERSION}. Upgrade evalcli."
            )
        try:
            if "jobs" in document:
                return msgspec.convert(document, RunResult)
            return msgspec.convert(document, Result)
        except msgspec.ValidationError as error:
            raise InputError(f"{refusal}: {error}.") from None

    def _jobs(self, run: RunResult, wanted: str | None) -> dict[str, Result]:
        jobs = [job for job in run.jobs if wanted in (None, job.name)]
        if wanted is not None and not jobs:
            names = (job.name for job in run.jobs)
            raise InputError(f"{self.name} has no job {wanted!r}. {nearest(wanted, names)}")
        results = {job.name: job.result for job in jobs if job.result is not None}
        if not results:
            raise InputError(f"{self.name} has no result for {wanted or 'any job'}: it failed in that run.")
        return results
