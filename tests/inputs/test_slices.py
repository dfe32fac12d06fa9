import numpy as np
import pandas as pd
import pytest

import evalcli

TABLE = pd.DataFrame(
    {
        "id": ["val/007.jpg", "val/008.jpg", "val/009.jpg", "val/010.jpg"],
        "label": [0, 1, 1, 0],
        "prediction": [0, 1, 0, 0],
        "site": ["NA", None, "NA", "[b]"],
        "hour": [10, 9, 9, np.nan],
        "wet": [True, False, True, True],
    }
)


def totals(result):
    return [(part.column, part.value, part.counts["total"]) for part in result.slices]


@pytest.mark.parametrize("batch_size", [1, 4])
def test_values_of_any_type_and_missing_ones(batch_size):
    assert totals(evalcli.accuracy(TABLE, by=["site", "hour", "wet"], batch_size=batch_size)) == [
        *[("hour", "9", 2), ("hour", "10", 1), ("hour", "(missing)", 1)],
        *[("site", "(missing)", 1), ("site", "NA", 2), ("site", "[b]", 1)],
        *[("wet", "False", 1), ("wet", "True", 3)],
    ]


def test_a_slice_has_the_figures_of_its_rows_alone():
    wet = evalcli.accuracy(TABLE, by="wet").slices[1]
    assert wet.metrics == evalcli.accuracy(TABLE[TABLE["wet"]]).metrics


@pytest.mark.parametrize(
    "keys", [TABLE["id"][::-1], ["010.png", "009.png", "008.png", "007.png"], [10, 9, 8, 7]]
)
def test_a_side_table_is_keyed_by_id_or_by_name(keys):
    side = {"image": list(keys), "camera": ["a", "b", "a", "a"]}
    slices = evalcli.accuracy(TABLE, by="camera", by_table=side).slices
    assert [(part.value, part.metrics["top1"]) for part in slices] == [("a", 1), ("b", 0)]


@pytest.mark.parametrize(
    ("side", "message"),
    [
        (None, "--by camera: there is no such column"),
        ({"image": [7, 8, 9], "camera": list("aba")}, "no row for the id 'val/010.jpg'"),
        ({"image": [7, 7, 9, 10], "camera": list("abaa")}, "ids occur again: '7'"),
        ({"when": [7, 8, 9, 10], "camera": list("abaa")}, "needs a column named id"),
    ],
)
def test_refusals(side, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.accuracy(TABLE, by="camera", by_table=side)


def test_the_side_table_is_in_the_reading_and_its_key_can_be_chosen():
    rows = {"id": ["a", "b"], "label": [0, 1], "pred": [0, 0]}
    table = {"id": ["b", "a"], "original": ["a", "b"], "site": ["day", "night"]}
    for key, read, day in (("id", {}, 0), ("original", {"by_table.key": "Original"}, 1)):
        result = evalcli.accuracy(rows, by="site", by_table=table, read=read)
        assert {each.value: each.metrics["top1"] for each in result.slices} == {"day": day, "night": 1 - day}
        assert [each.value for each in result.run.reading if each.subject == "key column"] == [key]
