"""Pairing the images of a panoptic JSON with the other side's."""

from collections.abc import Sequence

import numpy as np

from evalcli.columns import as_strings
from evalcli.errors import examples
from evalcli.formats.panoptic import PNG
from evalcli.inputs import ids
from evalcli.inputs.panoptic.documents import table_of
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import ID, Side
from evalcli.inputs.spellings import match_names, note_match, refuse_unpaired
from evalcli.ragged import Array

_BY_NAME = "--column id=file_name"


def pair_documents(resolver: Resolver, predicted: Side, true: Side) -> None:
    """Leave both with the labelled images in the predictions' order, under the labels' ids."""
    sides = predicted, true
    asked = predicted.overrides.get("id") or true.overrides.get("id")
    for side in sides:
        side.overrides = {"id": asked, **side.overrides} if asked else side.overrides
    columns = [field.name for side in sides if (field := side.find(ID))]
    if len(columns) < 2:  # by position
        return
    if listed := resolver.take_listed():
        from evalcli.inputs.selection import names_in

        for side, kept in zip(sides, listed.rows(list(map(names_in, sides))), strict=True):
            table_of(side).keep(kept)
    names = [as_strings(ids.read_ids(*each)).tolist() for each in zip(sides, columns, strict=True)]
    firsts = [_first_rows(resolver, *each) for each in zip(sides, names, strict=True)]
    ours, theirs = map(list, firsts)
    match = match_names(theirs, ours)
    refuse_unpaired(
        "images in {}",
        (true.table.name, predicted.table.name),
        [np.array(each, object) for each in (theirs, ours)],
        (np.flatnonzero(match.places < 0), np.zeros(0, np.int64)),
        f"Every true image needs a prediction. To pair them by their PNGs' names, pass {_BY_NAME}.",
    )
    note_match(resolver, match, theirs, ours, "--column id=NAME")
    if not asked:
        rows_of = (np.array([*own.values()]) for own in firsts)
        files = [table_of(side).relative_names(own) for side, own in zip(sides, rows_of, strict=True)]
        _doubt_ids(resolver, files[1], files[0], match.places, _BY_NAME)
    partners = dict(zip((ours[place] for place in match.places), firsts[1].values(), strict=True))
    if extra := [name for name in ours if name not in partners]:
        _pass_over(resolver, predicted, extra, "images without labels", "--column id=NAME")
        message = f"{len(extra):,} of {len(ours):,} predicted images have no labels, and were not scored"
        resolver.doubt("extra-images", f"{message}: {examples(extra)}.")
    if repeated := [name for row, name in enumerate(names[1]) if firsts[1][name] != row]:
        _pass_over(resolver, true, repeated, "repeated images", "--on-duplicate error")
    # The predictions' repeats stay, to be dropped and counted with the batches.
    rows = [row for row, name in enumerate(names[0]) if name in partners]
    table_of(predicted).keep(np.array(rows))
    table_of(true).keep(np.array([partners[names[0][row]] for row in rows]))
    table_of(predicted).set_column(columns[0], table_of(true).columns[columns[1]])


def _pass_over(resolver: Resolver, side: Side, names: Sequence[str], reason: str, flag: str) -> None:
    resolver.decide(
        side.name, "passed over", f"{examples(names, 3)} ({len(names):,}: {reason})", "file", flag
    )


def _first_rows(resolver: Resolver, side: Side, names: Sequence[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    repeated = [row for row, name in enumerate(names) if rows.setdefault(name, row) != row]
    if repeated and resolver.sources["on_duplicate"] == "error":
        raise ids.repeated_error(side, side.column("id").name, np.array(repeated))
    return rows


def doubt_file_ids(resolver: Resolver, document: Side, names: Sequence[str]) -> None:
    """For files of these `names` that were paired with a document's images."""
    if "id" not in document.overrides:
        table = table_of(document)
        by_id = match_names(names, as_strings(table.columns["image_id"]).tolist()).places
        _doubt_ids(resolver, names, table.relative_names(), by_id, document.asking("id", "file_name"))


def _doubt_ids(
    resolver: Resolver, names: Sequence[str], others: Sequence[str], by_id: Array, remedy: str
) -> None:
    """In case the files' names pair every image too, and not as the ids do."""
    by_name = match_names(names, others).places
    for at in np.flatnonzero(by_name != by_id)[:1] if by_name.min() >= 0 else ():
        pairs = f"{names[at]!r} with {others[by_id[at]]!r}, not with {others[by_name[at]]!r}"
        resolver.doubt("image-ids", f"The image ids pair {pairs}. To go by the names,", remedy)


def doubt_shared_pngs(resolver: Resolver, predicted: Side, true: Side) -> None:
    """In case two documents were given one folder, so that the truth's pixels meet themselves."""
    ours, theirs = (
        [file.absolute for file in (table.columns[PNG][0], *table.files)]
        for table in map(table_of, (predicted, true))
    )
    if ours[0] == theirs[0] and ours[1:] != theirs[1:]:
        message = f"Both sides' pixels were read from {table_of(true).columns[PNG][0]} and the like."
        resolver.doubt("own-labels", f"{message} For the model's own,", "--prediction-folder PATH")
