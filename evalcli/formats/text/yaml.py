"""YAML 1.2 as plain values that remember where, and how, they were typed."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.location import AnyPath
from evalcli.formats.text.decoding import read_text

Keys: TypeAlias = tuple[str | int, ...]  # the way to a value: keys of mappings and positions in lists

TAG = "tag:yaml.org,2002:"
TYPED = {TAG + name for name in ("null", "bool", "int", "float")}
PLAIN = {TAG + name for name in ("str", "timestamp", "value", "merge", "seq", "map")}


@dataclass
class Document:
    """`value` is dicts, lists and scalars. Keys are always text, as typed, and so are dates."""

    value: Any = None
    lines: dict[Keys, int] = field(default_factory=dict)  # of each key and list item, from 1
    texts: dict[Keys, str] = field(default_factory=dict)  # of each scalar, so that 007 can stay 007


def read_yaml(path: AnyPath) -> Document:
    return parse_yaml(read_text(path, limits.YAML_BYTES), str(path))


def parse_yaml(text: str, where: str = "--set") -> Document:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError
    from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent

    limits.check(len(text), limits.YAML_BYTES, "bytes", where)
    try:
        depth = 0
        for count, event in enumerate(YAML(typ="safe", pure=True).parse(text)):
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            limits.check(depth, limits.NESTING, "levels of nesting", where)
            limits.check(count // 2, limits.YAML_NODES, "values or more", where)
        yaml = YAML(typ="safe", pure=True)
        yaml.composer.warn_double_anchors = False
        root = yaml.compose(text)
    except InputError:
        raise
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        place = f"{where}, line {mark.line + 1}" if mark else where
        raise InputError(f"{place}: not valid YAML: {problem}.") from error
    builder = _Builder(yaml.constructor, where)
    if root is not None:
        builder.document.value = builder.build(root, ())
    return builder.document


class _Builder:
    def __init__(self, constructor: Any, where: str) -> None:
        self.constructor, self.where = constructor, where
        self.document = Document()
        self.nodes = 0

    def fail(self, node: Any, problem: str) -> InputError:
        return InputError(f"{self.where}, line {node.start_mark.line + 1}: {problem}")

    def count(self, depth: int) -> None:
        self.nodes += 1
        limits.check(self.nodes, limits.YAML_NODES, "values or more once aliases are expanded", self.where)
        limits.check(depth, limits.NESTING, "levels of nesting", self.where)

    def build(self, node: Any, keys: Keys) -> Any:
        self.count(len(keys))
        self.document.lines.setdefault(keys, node.start_mark.line + 1)
        if node.tag not in TYPED and node.tag not in PLAIN:
            tag = node.tag.replace(TAG, "!!")
            raise self.fail(node, f"the tag {tag} is not allowed; write a plain value.")
        if node.id == "sequence":
            return [self.build(item, (*keys, index)) for index, item in enumerate(node.value)]
        if node.id == "mapping":
            entries = self.entries(node, len(keys))
            for name, (key, _) in entries.items():
                self.document.lines[*keys, name] = key.start_mark.line + 1
            return {name: self.build(value, (*keys, name)) for name, (_, value) in entries.items()}
        self.document.texts[keys] = node.value
        try:
            return self.constructor.construct_object(node) if node.tag in TYPED else node.value
        except (ValueError, LookupError):  # such as 0x_, which only looks like a number
            return node.value

    def entries(self, node: Any, depth: int) -> dict[str, tuple[Any, Any]]:
        """A mapping's keys and values by name, with those that `<<` brings in."""
        merged: dict[str, tuple[Any, Any]] = {}
        own: dict[str, tuple[Any, Any]] = {}
        for key, value in node.value:
            self.count(depth)
            if key.id != "scalar":
                fix = "Put quotes round a value that starts with { or ["
                raise self.fail(key, f"a key must be plain text. {fix}.")
            if key.tag == TAG + "merge":
                for source in value.value if value.id == "sequence" else [value]:
                    self.count(depth)
                    if source.id != "mapping":
                        raise self.fail(key, "<< takes a mapping or a list of mappings.")
                    merged = self.entries(source, depth + 1) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self.fail(key, f"duplicate key {key.value!r}, first given on line {first}.")
            else:
                own[key.value] = key, value
        return merged | own
