import pytest

from evalcli.errors import InputError
from evalcli.formats.text.palette import read_palette


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_text(content, "utf-8")
        return read_palette(str(tmp_path / name))

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "0 0 0\n128 64 255\n"),
        ("a.txt", "# colours\n1 128 64 255 road\n0 0 0 0 sky\n"),
        ("a.txt", "#000000\r\n#8040FF\r\n"),
        ("a.txt", "1 road #8040ff\n0 sky #000000\n"),
        ("a.txt", "0 0 0\tVoid\n128 64 255\tRoad\n"),
        ("labelmap.txt", "# label:color_rgb:parts:actions\nsky:0,0,0::\nroad 2:128,64,255::\n"),
        ("class_dict.csv", "\ufeffname,r,g,b\nsky, 0, 0, 0\nroad,128,64,255\n"),
        ("a.csv", "Colours\nid;name;r;g;b\n1;road;128;64;255\n;;;;\n0;sky;0;0;0\n"),
        ("a.csv", '"id","r","g","b"\n"1","128","64","255"\n"0","0","0","0"\n'),
        ("a.csv", "r,g,b,id\n128,64,255,1\n0,0,0,0\n"),
        ("a.txt", "0 0 0 255\n128 64 255 255\n"),
        ("a.json", '[[0, 0, 0], "#8040ff"]'),
        ("a.json", "[0, 0, 0, 128, 64, 255]"),
        ("a.json", '{"1": [128, 64, 255], "0": [0, 0, 0]}'),
    ],
)
def test_ways_of_saving_the_same_palette(read, name, content):
    assert read(name, content) == {0: (0, 0, 0), 1: (128, 64, 255)}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "", "holds no colours"),
        ("a.txt", "0 0 0\n1 2\n", "line 2: '1 2' holds no colour"),
        ("a.txt", "0 0 0 0\n0 1 1 1\n", "line 2: class 0 already has a colour"),
        ("a.txt", "0 0 256\n", "from 0 to 255"),
        ("a.json", "[[0.5, 0, 0]]", "from 0 to 255"),
        ("a.json", '{"road": [0, 0, 0]}', "expected a class id"),
    ],
)
def test_bad_palettes(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)
