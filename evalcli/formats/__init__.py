"""One module per file format."""

from evalcli.formats.failures import reading
from evalcli.formats.opening import open_table
from evalcli.formats.paths import known_ending

__all__ = ["known_ending", "open_table", "reading"]
