"""Whatever is read plainly, the general readers read alike: the same values, or the same refusal."""

import random

import numpy as np
import pytest

from evalcli.errors import InputError
from evalcli.formats.listing import list_files
from evalcli.formats.opening import open_table
from evalcli.formats.table import Request
from evalcli.formats.text import plain, table
from tests.conftest import unavailable

ODD = ["", " ", "007", "-0", "+1", "1.", ".5", "1e999", "nan", "1,5", "1.234", "0x1f", "9" * 19, "true", "é"]
ODD += [
    " 1",
    "1 ",
    "a b",
    "a\tb",
    '"a"',
    '"1"',
    '"a""b"',
    'a"b',
    '"a\nb"',
    '""',
    "#",
    "\x0b",
    "[1]",
    "\r",
    "2.5",
]


@pytest.fixture
def accepted(monkeypatch):
    """Whether each call of the native reader gave rows."""
    if not (native := plain.native):
        unavailable("the native reader was not built")
    calls, real = [], native.cells
    monkeypatch.setattr(native, "cells", lambda *given: calls.append(found := real(*given)) or found)
    return calls


def number(rng):
    value = rng.uniform(-1, 1) * 10 ** rng.randint(-9, 12)
    return rng.choice([repr(value), f"{value:g}", f"{value:.18e}", f"{value:.2f}", str(int(value))])


CELLS = {
    "i": lambda rng: str(rng.randrange(-9, 10 ** rng.randint(1, 18))),
    "f": number,
    "t": lambda rng: "".join(rng.choices("abé_.-/", k=rng.choice([1, 3, 15, 16, 17, 40]))),
    "q": lambda rng: f'"a{rng.choice(",; b")}c"',
    "s": lambda rng: f"{rng.random():g}",
    "c": lambda rng: rng.choice(["0", "1", "17", "cat"]),
    "g": lambda rng: rng.choice(["O", "O", "B-PER", "I-PER"]),
}


def lines_of(rng, kinds, count, delimiter, others):
    """With a few odd cells and other lines."""
    rows = [[CELLS[kind](rng) for kind in kinds] for _ in range(count)]
    for row in rng.sample(rows, min(rng.randrange(3), count)):
        row[rng.randrange(len(row))] = rng.choice(ODD)
    lines = list(map(delimiter.join, rows))
    for other in rng.choices(others, k=rng.randrange(3)):
        lines.insert(rng.randint(0, len(lines)), other)
    return lines


def outcome(path, request):
    try:
        found = open_table(list_files(path), request)
        columns = found.read(list(found.fields))
    except InputError as error:
        return str(error)
    shown = {name: repr(column.tolist()) for name, column in columns.items()}
    return found.fields, found.rows, found.skipped_lines, found.choices, found.file_rows.tolist(), shown


def assert_read_alike(path, request):
    quickly = outcome(path, request)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plain, "native", None)
        assert quickly == outcome(path, request)


def test_numbers_round_as_python_rounds_them(accepted):
    rng = random.Random(0)
    texts = [number(rng) for _ in range(30_000)] + ["-0", "-0.0", "0", "5e-324", "9" * 18]
    (values,) = plain.read_plain("\n".join([*texts, ""]).encode(), plain.FLOAT, ",").columns
    assert values.tobytes() == np.array([*map(float, texts)]).tobytes()


@pytest.mark.parametrize(
    "data", [b"1,a", b"1,a\r", b"1\n", b"1,a,\n", b"1,a\n\n", b'1,"a\n', b"1,\0\n", b"\n" * 99]
)
def test_broken_lines_are_declined(accepted, data):
    assert plain.read_plain(data, "it", ",", quoted=True) is None


def test_csv(accepted, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BLOCK_BYTES", 500)
    rng, path = random.Random(1), tmp_path / "a.csv"
    for _ in range(120):
        kinds, delimiter = rng.choices("iiffftq", k=rng.randint(1, 4)), rng.choice(",;\t")
        header = delimiter.join(["label", "0", "1", "2"][: len(kinds)])
        lines = lines_of(rng, kinds, 120, delimiter, ["", header, delimiter * (len(kinds) - 1), "1"])
        path.write_text(rng.choice(["\n", "\r\n"]).join([header] * rng.randrange(2) + lines), newline="")
        assert_read_alike(path, Request())
    assert 0 < accepted.count(None) < len(accepted) / 4


def test_conll(accepted, tmp_path):
    rng, path = random.Random(2), tmp_path / "a.conll"
    for _ in range(300):
        kinds, delimiter = rng.choice(["g", "tg", "tgg", "ttg"]), rng.choice(" \t")
        lines = lines_of(rng, kinds, 30, delimiter, ["", " ", "# note", "-DOCSTART- O", "a", "a b c d O"])
        lines.insert(9, "")
        path.write_text("\n".join(lines), newline="")
        assert_read_alike(path, Request(contents=("tags",)))
    assert 30 < accepted.count(None) < len(accepted) - 100


def test_a_file_of_boxes_for_each_image(accepted, tmp_path):
    rng = random.Random(3)
    for _ in range(300):
        scored, ending = rng.random() < 0.5, rng.choice(["\n", "\r\n"])
        lines = lines_of(rng, "cssss" + "s" * scored, 14, " ", ["", "0 0.1 0.1 0.1 0.1 difficult"])
        cuts = [0, *sorted(rng.choices(range(15), k=2)), None]
        for index in range(3):
            text = ending.join(lines[cuts[index] : cuts[index + 1]] + [""] * rng.randrange(2))
            (tmp_path / f"{index}.txt").write_text(text, rng.choice(["utf-8"] * 20 + ["utf-8-sig", "utf-16"]))
        assert_read_alike(tmp_path, Request(contents=("boxes",), scored=scored))
    assert 30 < accepted.count(None) < len(accepted) - 20
