"""Python values give the same columns from memory, from JSON and from the cells of a CSV file."""

import json

import numpy as np
import pandas as pd
import pytest

from evalcli.formats.opening import open_table

COLUMNS = {
    "flags": ([True, False], "bool", [True, False]),
    "integers": ([1, -2], "int", [1, -2]),
    "numbers": ([1, 2.5], "float", [1.0, 2.5]),
    "long ids": ([1, 2**70], "text", ["1", str(2**70)]),
    "mixed": ([1, "a"], "text", ["1", "a"]),
    "no text": (["a", None], "text", ["a", ""]),
    "no number": ([0.5, None], "float", [0.5, np.nan]),
    "lists": ([[1, 2], [], None, [3]], "int", [[1, 2], [], [], [3]]),
    "mixed lists": ([[1, "a"], ["b"]], "text", [["1", "a"], ["b"]]),
}


@pytest.mark.parametrize("source", ["memory", "jsonl", "csv"])
@pytest.mark.parametrize("name", COLUMNS)
def test_columns(tmp_path, name, source):
    values, kind, expected = COLUMNS[name]
    records, path = [{"id": row, "x": value} for row, value in enumerate(values)], tmp_path / f"a.{source}"
    if source == "csv":
        pd.DataFrame(records, dtype=object).to_csv(path, index=False)
    else:
        path.write_text("\n".join(map(json.dumps, records)))
    table = open_table(records if source == "memory" else path)
    assert table.fields["x"].kind == kind
    np.testing.assert_equal(table.read(["x"])["x"].tolist(), expected)
