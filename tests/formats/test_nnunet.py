import json

import pytest

from evalcli import InputError
from evalcli.formats.text.nnunet import read_data_set


def read(folder, labels, with_ignore=True):
    (folder / "dataset.json").write_text(json.dumps({"channel_names": {"0": "CT"}, "labels": labels}))
    return read_data_set(str(folder / "dataset.json"), with_ignore)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"b": "2", "background": "0", "a": [1]}, (["background", "a", "b"], {}, None)),
        ({"background": 0, "a": 3, "ignore": 4}, (["background", "1", "2", "a"], {}, 4)),
        (
            {"background": 0, "all": [2, 1], "b": 2},
            (["background", "1", "2"], {"all": [1, 2], "b": [2]}, None),
        ),
        ({"0": "background", "1": "a"}, None),
    ],
)
def test_labels(tmp_path, labels, expected):
    assert read(tmp_path, labels) == expected


def test_the_ignore_label_stays_a_class_if_the_user_names_another(tmp_path):
    assert read(tmp_path, {"background": 0, "ignore": 1}, with_ignore=False).names == ["background", "ignore"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"a": 1.5}, "the label 'a' is 1.5"),
        ({"a": []}, "expected ids"),
        ({"a": 1, "b": 1}, "id 1 is given to 'a', 'b'"),
        ({"a": [1, 2], "ignore": 2}, "ignore label"),
        ({"a": 10**12}, "the limit is"),
    ],
)
def test_refusals(tmp_path, labels, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, {"background": 0} | labels)
