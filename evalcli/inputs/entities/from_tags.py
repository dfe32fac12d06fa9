"""One side's tags as entities in their tokens, joined by spaces, to be scored against another layout."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.columns import Columns
from evalcli.inputs.batch import Batch
from evalcli.inputs.classes import ClassSet
from evalcli.inputs.entities.listed import Listed
from evalcli.inputs.tags.batches import as_entities, mapped_tags
from evalcli.inputs.tokens import Tokens, lines_role, path_role
from evalcli.kernels.entities.text import Bounds, Text, spaced
from evalcli.kernels.spans import find_spans
from evalcli.ragged import Strings
from evalcli.schemes import IGNORE


class TagReader(Struct, frozen=True):
    role: str
    classes: ClassSet
    scheme: str | None
    ignore: int | None
    tag_map: Mapping[str, str]

    def __call__(self, batch: Batch, as_strings: bool) -> tuple[Listed, Strings]:
        """The lenient reading's entities, and the texts."""
        roles = self.role, "tokens", lines_role(self.role), path_role(self.role)
        tokens = Tokens(
            replace(batch, columns={role: batch[role] for role in roles if role in batch}),
            self.role,
            self.ignore,
        )
        kept = {old: "O" if new == IGNORE else new for old, new in self.tag_map.items()}  # in the text
        tags, _ = mapped_tags(tokens, self.role, self.classes, kept)
        meaning = as_entities(tokens, self.role, tags, self.scheme, mappable=True).meaning
        assert meaning
        spans = find_spans(tags.codes.values, tags.codes.offsets, meaning.letters, meaning.types)
        text, starts, stops = spaced(tokens.pick("tokens"))
        owners = np.searchsorted(tags.codes.offsets, spans.start, side="right") - 1
        bounds = Bounds(owners, starts[spans.start], stops[spans.stop - 1])
        columns: Columns = {"owner": owners, "type": spans.type}
        if as_strings:
            columns["mention"] = Strings.of(Text(text).slices(bounds))
        else:
            columns |= {"start": bounds.start, "end": bounds.stop}
        return Listed(columns, meaning.type_names, partial(batch.where, self.role)), text
