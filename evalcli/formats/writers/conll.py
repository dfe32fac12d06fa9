"""Sentences out to CoNLL: a token on each line, its columns separated by tabs."""

import numpy as np

from evalcli.columns import Columns
from evalcli.formats.writers.base import Writer
from evalcli.ragged import Strings, offsets_of, ranges


class ConllWriter(Writer):
    """Takes lists of text, equally long in every column. Tabs and line breaks in them become spaces."""

    def write(self, columns: Columns) -> None:
        sentences = next(iter(columns.values()))
        fields: list[Strings] = [column.values for column in columns.values()]
        sizes = np.sum([field.lengths + 1 for field in fields], axis=0)
        sizes[sentences.offsets[1:][sentences.lengths > 0] - 1] += 1  # the blank line
        offsets = offsets_of(sizes)
        text, at = np.full(offsets[-1], ord("\n"), np.uint8), offsets[:-1]
        for index, field in enumerate(fields):
            if index:
                text[at - 1] = ord("\t")
            text[ranges(at, field.lengths)] = np.maximum(field.values, ord(" "))
            at = at + field.lengths + 1
        self.put(text.tobytes())
