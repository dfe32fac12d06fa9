"""Reading a plain scoring command without Typer, which takes longer to load than a small job does to run.

Help, mistakes and anything unusual are left to Typer, and a test holds the two to the same reading.
"""

from collections.abc import Sequence
from typing import Any

from evalcli.api.jobs import options_of
from evalcli.options import flag
from evalcli.tasks import COMMANDS


def read(words: Sequence[str]) -> tuple[str, dict[str, Any]] | None:
    """The command and the options that were given, still as text."""
    named = 2 if words and words[0] == "compare" else 1
    if len(words) <= named or words[named - 1] not in COMMANDS:
        return None
    command = " ".join(words[:named])
    options = options_of(command).values()
    flags = {flag(option.name): option for option in options if not option.is_argument}
    negations = {option.negation: option.name for option in options}
    values: dict[str, Any] = {}
    arguments: list[Any] = []
    rest = iter(words[named:])
    for word in rest:
        name, equals, attached = word.partition("=")
        option = flags.get(name)
        if word == "-" or not word.startswith("-"):
            arguments.append(word)
        elif word in negations:
            values[negations[word]] = False
        elif option is None or (option.is_switch and equals):
            return None
        elif option.is_switch:
            values[option.name] = True
        elif (value := attached if equals else next(rest, None)) is None:
            return None
        else:
            values[option.name] = [*values.get(option.name, []), value] if option.repeatable else value
    names = [option.name for option in options if option.is_argument]
    if len(arguments) >= len(names) and any(option.several for option in options if option.name == names[-1]):
        arguments[len(names) - 1 :] = [arguments[len(names) - 1 :]]
    if len(names) != len(arguments):
        return None
    return command, dict(zip(names, arguments, strict=True)) | values
