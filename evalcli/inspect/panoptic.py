"""Recognising panoptic inputs, and finding what goes with them."""

import os
from contextlib import suppress

import numpy as np

from evalcli.columns import innermost
from evalcli.errors import InputError
from evalcli.formats.listing import Listing, is_litter
from evalcli.formats.location import Location
from evalcli.formats.opening import open_table
from evalcli.formats.panoptic import SEGMENTS, PanopticTable, is_panoptic
from evalcli.formats.table import Plan, Request, Table
from evalcli.inputs.panoptic.classes import USUAL_VOID, spans
from evalcli.inspect.neighbours import MOST, is_labels, is_named_as
from evalcli.inspect.survey import SAMPLE_BYTES, ColumnSurvey
from evalcli.urls import tidy


def _is_document(file: Location) -> bool:
    with suppress(InputError):
        return file.ending == ".json" and file.is_file() and is_panoptic(Listing(file, [file]), Request())
    return False


def document_of(folder: str) -> str | None:
    """The JSON that lists the segments of a folder's PNGs."""
    document = tidy(folder) + ".json"
    return document if _is_document(Location.of(document)) else None


def is_data_set(path: str, table: Table | None) -> bool:
    """Detectron2 copies the categories to its predictions, so their name counts too."""
    if not isinstance(table, PanopticTable) or is_named_as(path, "predictions"):
        return False
    return bool(table.categories) and not np.isnan(table.columns[SEGMENTS].values["area"]).any()


def labels_beside(path: str) -> list[str]:
    """Other panoptic JSONs that are not named as predictions, first those named as labels."""
    own, files = Location.of(path), []
    with suppress(InputError):
        files = [own.parent.child(name) for name, _ in Location.of(own.parent.name or os.curdir).entries()]
    files = [file for file in files if file != own and not is_litter(file)]
    names = [file.name for file in files if not is_named_as(file.name, "predictions") and _is_document(file)]
    return sorted(names, key=lambda name: (not is_labels(name), name))[:MOST]


def holds_pairs(column: ColumnSurvey, axes: int) -> bool:
    """Whether it looks like (class, instance), and not like a mask two wide, one-hot labels or logits."""
    return column.kind == "int" and axes >= 3 and column.shape[-1:] == [2] and (column.max or 0) > 1


def guess_kinds(*paths: str | None) -> dict[str, str]:
    """The things are the classes that are seen with several instance numbers."""
    seen = [np.zeros((0, 2), np.int64)]
    for path in filter(None, paths):
        with suppress(InputError):
            table, nbytes = open_table(path), 0
            columns = [
                name for name, own in table.fields.items() if own.kind == "int" and own.shape[-1:] == (2,)
            ]
            for piece in table.pieces(columns, Plan()) if columns else ():
                for column in piece.load().values():
                    pairs = innermost(column).reshape(-1, 2)
                    opens = np.append(True, (pairs[1:] != pairs[:-1]).any(axis=1))
                    seen.append(np.unique(pairs[opens].astype(np.int64), axis=0))
                if (nbytes := nbytes + piece.nbytes) > SAMPLE_BYTES:
                    break
    classes, numbers = np.unique(np.unique(np.concatenate(seen), axis=0)[:, 0], return_counts=True)
    void = (classes < 0) | (classes == USUAL_VOID)
    kinds = {"things": spans(classes[~void & (numbers > 1)]), "stuff": spans(classes[~void & (numbers == 1)])}
    return kinds | ({"void": spans(classes[void])} if void.any() else {})
