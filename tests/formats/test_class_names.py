import json

import numpy as np
import pytest

import evalcli
from evalcli import InputError, limits
from evalcli.formats.text.class_names import read_class_names
from tests.classifier import Saver

NAMES = ["NA", "None", "no", "007", "sea lion", "1e3", "épée", "crane", "true", "null", "3.10", "x"]
NUMBERED = list(enumerate(NAMES))[::-1]


@pytest.fixture
def save(tmp_path):
    return Saver(tmp_path)


FILES = {
    "lines": ("txt", "\n".join(NAMES) + "\n\n"),
    "padded lines": ("names", "".join(f" {name}\t\n" for name in NAMES)),
    "list": ("json", json.dumps(NAMES)),
    "id2label": ("json", json.dumps({"id2label": dict(NUMBERED), "hidden": 3}, indent=1)),
    "label2id": ("json", json.dumps({name: id for id, name in NUMBERED})),
    "Keras": ("json", json.dumps({id: [f"n{id}", name] for id, name in NUMBERED})),
    "YOLO map": ("yaml", "path: x\nnames:\n" + "".join(f"  {id}: {name}\n" for id, name in NUMBERED)),
    "YOLO list": ("yml", f"names: [{', '.join(NAMES)}]"),
    "one column": ("csv", "Name\n" + "\n".join(NAMES)),
    "ids": (
        "csv",
        "Classes;\n;\n Class ID ; Class Name \n" + "".join(f"{id};{name}\n;\n" for id, name in NUMBERED),
    ),
    "no header": ("tsv", "".join(f"{id}\t{name}\n" for id, name in NUMBERED)),
    "numbered lines": ("txt", "".join(f"{id} {name}\n" for id, name in enumerate(NAMES))),
    "numbered in any order": ("txt", "".join(f"{id} {name}\n" for id, name in NUMBERED)),
    "numbered with colons": ("txt", "".join(f"{id}: {name}\n" for id, name in enumerate(NAMES))),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_names_stay_as_typed(save, name, encoding):
    ending, text = FILES[name]
    text = text if encoding == "utf-8" else text.replace("\n", "\r\n")
    assert read_class_names(save.text(text, ending, encoding)) == NAMES


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("ending", "text", "message"),
    [
        ("txt", "", "no class names"),
        ("txt", "a\n\nb\n", "line 2 is blank"),
        ("txt", "a\n" * (limits.CLASSES + 2), "the limit is"),
        ("json", '{"0": "a", "2": "b"}', "no class has id 1"),
        ("json", "[" * 1000, "levels of nesting"),
        ("yaml", "names: [a]\nnames: [b]", "line 2: duplicate key"),
        ("yaml", "names: !!python/object/apply:os.getcwd []", "not allowed"),
        ("yaml", "[" * 1000, "levels of nesting"),
        ("yaml", "#" * (limits.YAML_BYTES + 1), "bytes; the limit"),
        ("yaml", BOMB, "aliases are expanded"),
    ],
    ids=range(10),
)
def test_refusals(save, ending, text, message):
    with pytest.raises(InputError, match=message):
        read_class_names(save.text(text, ending))


def test_imagenet_21k_is_within_the_limits(save):
    names = [f"n{index:08}" for index in range(21_843)]
    scores = np.eye(3, len(names), 21_840, np.float32)
    result = evalcli.accuracy(
        scores, [names[-3], names[-2], names[0]], classes=save.text("\n".join(names), "txt")
    )
    assert result.counts["correct_top1"] == 2


def test_an_empty_last_cell(tmp_path):
    (path := tmp_path / "names.tsv").write_text("id\tname\tnote\n0\tcat\tpet\n1\tfox\t\n\n")
    assert read_class_names(path) == ["cat", "fox"]
