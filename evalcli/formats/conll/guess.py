"""Telling CoNLL from a table, in text whose ending does not say."""

from itertools import chain

from evalcli.errors import InputError
from evalcli.formats.conll.table import ConllTable
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.opening import open_file
from evalcli.formats.table import Request
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES, SENTENCE_NAMES, is_usual


def fits(listing: Listing, request: Request) -> bool:
    """Whether it has tagged tokens in sentences, or, where only tags are wanted, is no table of them."""
    file = listing.files[0]
    if file.ending != ".csv" and _has_sentences(file):
        return True
    if "table" in request.contents:
        return False
    try:
        table = open_file(file, request)
        keyed = any(field.shape or is_usual(name, SENTENCE_NAMES) for name, field in table.fields.items())
        if table.format != "CSV" or keyed:
            return False
    except InputError:
        pass
    if file.ending != ".csv":
        return True
    layout = ConllTable(file).conll  # a spreadsheet may have saved it as CSV
    return bool(layout and layout.entities)


def _has_sentences(file: Location) -> bool:
    try:
        table = ConllTable(file)
        layout = table.conll
        if layout is None or layout.width < 2:
            return False
        if layout.has_types and file.ending != ".tsv":
            return True
        head = table.read([str(layout.width)], 2)[str(layout.width)].tolist()
    except (InputError, KeyError):  # the reader for its ending will say what is wrong
        return False
    keyed = any(is_usual(title, SENTENCE_NAMES) for title in layout.titles)
    if keyed or is_usual(head[0][0], LABEL_NAMES + PREDICTION_NAMES):  # a table's header
        return False
    if layout.has_types:
        return True
    if all(any(map(str.isdigit, tag)) for tag in chain(*head)):
        return False
    # Without a blank line, only capitals tell parts of speech from class names with spaces in them.
    return len(head) > 1 or (layout.width > 2 and not layout.tabbed and "".join(head[0]).isupper())
