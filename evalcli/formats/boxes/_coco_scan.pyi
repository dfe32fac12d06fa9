from collections.abc import Sequence
from typing import Any

from evalcli.ragged import Array

_Lists = tuple[Array, Array]  # values and offsets

def scan(records: bytes, with_masks: bool, further: Sequence[str], /) -> dict[str, Any] | None: ...
def unwrap(texts: bytes, offsets: Array, /) -> tuple[Array, _Lists, _Lists, _Lists, Array]: ...
