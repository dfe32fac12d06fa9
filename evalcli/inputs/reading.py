"""How a job's inputs are read: decided once by a `Resolver`, and then frozen as a `Reading`."""

import os
import shlex
import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from evalcli.doubts import Name, Outcome, doubt
from evalcli.errors import InputError, examples, nearest
from evalcli.formats import stores
from evalcli.formats.listing import Listing, list_files
from evalcli.formats.location import Location, Stamp, stamps_of
from evalcli.formats.opening import open_table
from evalcli.formats.table import Content, Plan, Request, Table
from evalcli.inputs.batch import Gallery, Pending, Shard, Source
from evalcli.inputs.roles import Side
from evalcli.options import flag
from evalcli.result import Decision, Doubt, Evidence, Input
from evalcli.samples import Output, Samples, Spec
from evalcli.settings.common import READ_KEYS, TaskSettings

if TYPE_CHECKING:
    from evalcli.inputs.selection import Selection

Convert = Callable[[Any], Samples]  # one of a source's batches, checked and typed


class Reading(Struct, frozen=True):
    settings: TaskSettings
    spec: Spec
    source: Source
    convert: Convert
    inputs: Sequence[Input]
    files: Sequence[Location]  # in the order read
    stamps: Mapping[Location, Stamp]  # from before they were opened
    decisions: Sequence[Decision]
    doubts: Mapping[Doubt, tuple[Outcome, ...]]  # with the outcomes under which each stands; none for any
    settled: frozenset[str]  # doubts about the figures that a flag has answered
    warnings: Sequence[str]
    carried: frozenset[str]
    outputs: Sequence[Output]  # those that hold the input's own rows
    gallery: Gallery | None  # if the samples' pictures can be found
    numbered: bool  # whether the ids that its batches carry are mere positions
    glance: (
        Callable[[Any], bool] | None
    )  # whether a batch is surely sound, in less time than converting takes

    def rests_on_values(self, *subjects: str) -> bool:
        return any(each.subject in subjects and each.evidence == "values" for each in self.decisions)

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        for pending in self.source.batches(plan, shard):
            yield pending._replace(load=partial(self._typed, pending.load))

    def _typed(self, load: Callable[[], Any]) -> Samples:
        batch = load()  # all of whose rows may be repeats
        return self.convert(batch) if len(batch) else batch.typed(Samples)

    def check_unchanged(self) -> None:
        stores.forget()
        for file, stamp in stamps_of(self.stamps, to_read=False).items():
            if self.stamps[file] != stamp:
                raise InputError(f"{file} changed while it was being read. Run again once it is complete.")


class Resolver:
    """Opens a job's inputs, and keeps the record of what is decided and doubted about them."""

    def __init__(self, command: str, settings: TaskSettings, by_table: Any = None) -> None:
        self.command, self.settings = command, settings
        self.sources = structs.asdict(settings) | {"by_table": by_table}
        self.by: Sequence[str] = ()  # the columns to carry along for slices
        self.draws = False  # whether a report will show the worst samples
        self.doubts: dict[Doubt, tuple[Outcome, ...]] = {}
        self.warnings: list[str] = []
        self.settled: set[str] = set()
        self.carried: set[str] = set()
        self.outputs: list[Output] = []
        self.gallery: Gallery | None = None
        self.numbered = False
        self.glance: Callable[[Any], bool] | None = None
        self.listed: Selection | None = None  # --ids, until a family takes it
        self.tables: dict[str, Table] = {}  # by the setting that names each
        self._listings: dict[str, Listing] = {}
        self._stamps: dict[Location, Stamp] = {}
        self._watched: list[Location] = []
        self._decisions: dict[tuple[str, str], Decision] = {}

    def given(self, name: str) -> dict[str, str]:
        """What --read says of one input. What names the input wins."""
        pairs = sorted((*key.rpartition("."), value) for key, value in self.settings.read.items())
        owners = ("", name.rstrip(string.digits), name)  # an ensemble's models are numbered
        given = {key: value for owner, _, key, value in pairs if owner in owners}
        return given | {key: given[key].lower() for key in given.keys() - {"files"}}

    def listing(self, name: str, boxes: bool = False) -> Listing | None:
        """The files of the setting `name`; None for data in memory."""
        source = self.sources[name]
        if name not in self._listings and isinstance(source, str | os.PathLike):
            self._listings[name] = listing = list_files(source, self.given(name).get("files"), boxes)
            self._stamps |= stamps_of(listing.files, regular=True)
        return self._listings.get(name)

    def watch(self, files: Iterable[Location]) -> None:
        """Further files that the result depends on, such as those that a manifest names."""
        self._watched += (files := list(files))
        self._stamps |= stamps_of(files)

    def request(self, name: str, *contents: Content, **guessed: str) -> Request:
        """`guessed` are keys of --read that other inputs have settled."""
        return Request(
            name, contents, guessed | self.given(name), tags=tuple(getattr(self.settings, "tag_map", ()))
        )

    def open(self, name: str, *contents: Content, **guessed: str) -> Table:
        """The setting `name` as a table."""
        return self.open_as(self.request(name, *contents, **guessed))

    def open_as(self, request: Request) -> Table:
        source = self.listing(request.name, request.only_boxes) or self.sources[request.name]
        self.tables[request.name] = open_table(source, request)
        return self.tables[request.name]

    def side(self, name: str, table: Table) -> Side:
        """With the user's choice of columns for the input `name`. Either flag may name the label."""
        ours, theirs = dict(self.settings.column), self.settings.labels_column
        if self.settings.labels is None:
            return Side(table, theirs | ours, "--column", name)
        theirs = ({"label": ours.pop("label")} if "label" in ours else {}) | theirs
        return (
            Side(table, theirs, "--labels-column", name) if name == "labels" else Side(table, ours, name=name)
        )

    def take_listed(self) -> "Selection | None":
        """The samples of --ids, for the one step that leaves the others out."""
        listed, self.listed = self.listed, None
        return listed

    def extra(self, name: str) -> Side:
        """A further input that holds one role, such as --lengths. It is paired by position."""
        return Side(self.open(name), flag="", name=name)

    def decide(self, input: str, subject: str, value: str, by: Evidence, flag: str, pin: str = "") -> None:
        """`input` is the setting that it concerns, if just one. The last decision on a subject stands."""
        self._decisions[input, subject] = Decision(input, subject, value, by, flag, tuple(shlex.split(pin)))

    def setting(self, key: str, value: object, by: Evidence, input: str = "") -> None:
        """Record the value of a setting that the user could have given."""
        by = by if getattr(self.settings, key) in (None, "auto") else "flag"
        pin = shlex.join([flag(key), str(value)])
        self.decide(input, key.replace("_", " "), str(value), by, f"{flag(key)} VALUE", pin)

    def doubt(self, name: Name, message: str, remedy: str = "", *outcomes: Outcome) -> None:
        """A message that ends in a comma is finished with the remedy."""
        self.doubts[doubt(name, message + f" pass {remedy}." * message.endswith(","), remedy)] = outcomes

    def reading(self, spec: Spec, source: Source, convert: Convert, sides: Sequence[Side]) -> Reading:
        assert self.listed is None
        others = sorted(
            [*self.tables, *self._listings, *["ids"] * (self.settings.ids is not None)], key="ids".__eq__
        )
        names = list(dict.fromkeys([*(side.name for side in sides), *others]))
        for owner in {key.rpartition(".")[0] for key in self.settings.read} - {
            "",
            *names,
            *(name.rstrip(string.digits) for name in names),
        }:
            raise InputError(f"--read: no input {owner!r} is read. {nearest(owner, names)}")
        sides = list(dict.fromkeys(sides))
        decisions = [decision for name in names for decision in self._of_files(name)]
        decisions += [decision for side in sides for decision in side.decisions()]
        decisions += self._decisions.values()
        decisions.sort(key=lambda decision: [*names, ""].index(decision.input))
        found = [each for listing in self._listings.values() for each in listing.doubts]
        found += [each for table in self.tables.values() for each in table.doubts]
        return Reading(
            self.settings,
            spec,
            source,
            convert,
            inputs=[side.describe() for side in sides],
            files=[*(file for side in sides for file in side.table.files), *self._watched],
            stamps=self._stamps,
            decisions=tuple(decisions),
            doubts=dict.fromkeys(found, ()) | self.doubts,
            settled=frozenset(self.settled),
            warnings=tuple(self.warnings),
            carried=frozenset(self.carried),
            outputs=tuple(self.outputs),
            gallery=self.gallery,
            numbered=self.numbered,
            glance=self.glance,
        )

    def _of_files(self, name: str) -> Iterator[Decision]:
        listing, table, overrule = self._listings.get(name), self.tables.get(name), f"--read {name}."
        if listing is None:
            yield Decision(name, "files", "none, but data in memory", "flag", f"{flag(name)} PATH")
            return
        files = f"{listing.source}" + f" ({len(listing.files):,})" * listing.several
        yield Decision(name, "files", files, "flag", f"{overrule}files=PATTERN")
        for key, (value, by) in table.choices.items() if table else ():
            by, choices = "flag" if key in self.given(name) else by, "|".join(READ_KEYS[key]) or "NAME"
            yield Decision(
                name, key, value, by, f"{overrule}{key}={choices}", ("--read", f"{name}.{key}={value}")
            )
        for reason, others in listing.passed_over.items():
            value = f"{examples(sorted(file.name for file in others))} ({len(others):,}: {reason})"
            yield Decision(name, "passed over", value, "name", f"{overrule}files=PATTERN")
        if table and table.skipped_lines:
            value = f"lines ({table.skipped_lines:,}: empty, a title, a comment or a repeated header)"
            yield Decision(name, "passed over", value, "values", f"{overrule}header=yes|no")
