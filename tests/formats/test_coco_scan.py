"""Whatever the native reader accepts, it reads as the general parser does."""

import json
import math
import random
from collections import Counter
from decimal import Decimal

import msgspec
import numpy as np
import pytest

from evalcli.formats.boxes import coco_records
from evalcli.formats.boxes.coco_records import Annotation, number_lists, scan, to_columns, unwrap
from evalcli.ragged import Strings
from tests.conftest import unavailable

ODD_NUMBERS = (
    "0 -0 -0.0 1e5 1E-7 1e+2 4.9e-324 1e999 1e-999 9007199254740993 0.1234567890123456789 01 1. .5 +1 -"
)
VALUES = ['"a"', '"\\\\"', '"\\""', '"\\u00e9"', '"é"', "null", "true", "[]", "{}", "[[1.5, 2], [3]]", "[1,]"]


@pytest.fixture(autouse=True)
def _needs_native():
    if not coco_records.native:
        unavailable("the native reader was not built")


def number(rng):
    if rng.random() < 0.03:
        return rng.choice(ODD_NUMBERS.split())
    value = rng.uniform(-1, 1) * 10 ** rng.randint(-8, 17)
    return repr(rng.choice([value, round(value, rng.randint(0, 14)), int(value), float(np.float32(value))]))


def rle(rng):
    counts = "".join(rng.choices('0P\\o"', k=rng.choice([0, 1, 5, 40])))
    return json.dumps(
        {"size": [rng.randrange(9), rng.randrange(9)], "counts": counts}, sort_keys=rng.random() < 0.5
    )


def record(rng):
    pairs = [(key, rng.randrange(-5, 10 ** rng.randint(1, 19))) for key in ("image_id", "category_id")]
    if rng.random() < 0.25:
        pairs += [(pairs.pop(0)[0], rng.choice(['"007"', '"a.jpg"', '""', *VALUES[:5]]))] * rng.randint(1, 2)
    others = [("bbox", f"[{', '.join(number(rng) for _ in range(4))}]"), ("segmentation", rle(rng))]
    others += [(key, number(rng)) for key in ("score", "score", "area", "iscrowd", "id")]
    others += [(rng.choice(["note", "segmentation"]), rng.choice(VALUES))]
    pairs += rng.sample(others, rng.randrange(len(others)))
    rng.shuffle(pairs)
    space = rng.choice(["", " ", "\r\n\t"])
    return "{" + ",".join(f'{space}"{key}"{space}:{space}{value}{space}' for key, value in pairs) + "}"


def mutated(text, rng):
    data = text.encode()
    at = rng.randrange(len(data))
    change = rng.choice([b"", rng.randbytes(1), bytes([rng.choice(b'{}[]",:\\-.e0 \0')])])
    return data if rng.random() < 0.4 else data[:at] + change + data[at + rng.randrange(2) :]


def exactly(columns):
    return {
        key: repr(column.tolist() if hasattr(column, "tolist") else column) for key, column in columns.items()
    }


def test_records():
    rng, accepted = random.Random(0), 0
    for _ in range(6000):
        data, with_masks = (
            mutated(", ".join(record(rng) for _ in range(rng.randint(1, 3))), rng),
            rng.random() < 0.5,
        )
        if columns := scan(data, with_masks):
            records = msgspec.json.decode(b"[%b]" % data, type=list[Annotation])
            assert exactly(columns) == exactly(to_columns(records, with_masks)), data
            accepted += 1
    assert 1000 < accepted < 4500


def test_further_keys_are_read_as_lists_of_numbers():
    rng, accepted = random.Random(2), 0
    for _ in range(3000):
        lists = [f"[{', '.join(number(rng) for _ in range(rng.randrange(7)))}]" for _ in range(2)]
        value = rng.choice([lists[0], f"[{lists[0]}, {lists[1]}]", "[1, null, true]", number(rng), *VALUES])
        data = mutated(f'{{"image_id": 1, "category_id": 2, "keypoints": {value}, "id": 1{" " * 32}}}', rng)
        if columns := scan(data, False, ["keypoints"]):
            expected = number_lists([each.get("keypoints") for each in json.loads(b"[%b]" % data)])
            np.testing.assert_array_equal(columns["keypoints"].values, expected.values, data)
            np.testing.assert_array_equal(columns["keypoints"].offsets, expected.offsets, data)
            accepted += 1
    assert 1000 < accepted < 2500


def test_decimals_are_rounded_as_python_rounds_them():
    """Among them are those that lie halfway between two floats, or as near to it as 19 digits come."""
    rng, texts = random.Random(3), []
    for _ in range(20_000):
        value = rng.uniform(0.001, 1) * 10 ** rng.randint(0, 8)
        halfway = (Decimal(value) + Decimal(math.nextafter(value, math.inf))) / 2
        texts += [repr(value), repr(-float(np.float32(value))), f"{halfway:.{rng.randint(1, 21)}f}"]
    record = f'{{"image_id": 1, "category_id": 1, "keypoints": [{", ".join(texts)}]}}'
    assert scan(record.encode(), False, ["keypoints"])["keypoints"].values.tolist() == list(map(float, texts))


def segmentation(rng):
    runs = json.dumps({"counts": rng.choices(range(99), k=rng.randint(1, 5)), "size": [3, 4]})
    polygons = (
        ", ".join(number(rng) for _ in range(rng.choice([2, 3, 6, 8]))) for _ in range(rng.randint(1, 2))
    )
    return rng.choice([rle(rng), runs, f"[[{'], ['.join(polygons)}]]"])


def test_masks():
    rng, forms = random.Random(1), Counter()
    texts = [mutated(segmentation(rng), rng).decode(errors="replace") for _ in range(9000)]
    columns = (column.tolist() for column in unwrap(Strings.of(texts)))
    for text, size, counts, runs, polygons in zip(texts, *columns, strict=True):
        forms[
            form := "polygons" if polygons else "runs" if runs else "counts" if size != [-1, -1] else ""
        ] += 1
        if polygons:
            assert json.loads(text, parse_int=float) == polygons
            assert not any(len(points) % 2 for points in polygons)
        elif form:
            assert json.loads(text) == {"size": size, "counts": runs or counts}
        else:
            assert not counts
    assert len(forms) == 4
    assert min(forms.values()) > 500


def test_deep_nesting_is_declined():
    assert scan(b'{"image_id":1,"category_id":1,"x":' + b"[" * 10**6, False) is None
