"""A floor: import the libraries that every evalcli command needs, and do nothing."""

import msgspec  # noqa: F401
import numpy  # noqa: F401
import rich.console
import rich.table  # noqa: F401
import typer  # noqa: F401
