import re

import evalcli

FRAME = {"prediction": ["a/b", "a:b", "a:b"], "label": ["a/b", "a/b", "a:b"], "site": ["..", "x", "x"]}


def test_the_repr_is_a_line():
    result = evalcli.accuracy(FRAME, min={"top1": 0.9})
    assert re.fullmatch(r"<Result of accuracy: top1=0.6667, .{20,90} more, .*passed=False>", repr(result))


def test_flat_names_every_defined_figure_as_loggers_want_it():
    result = evalcli.accuracy(FRAME, by="site", confidence_interval=True)
    flat = result.flat()
    assert (flat["top1"], flat["total"], flat["site/x/top1"], flat["site/_/top1"]) == (2 / 3, 3, 0.5, 1)
    assert (flat["recall/a_b"], flat["recall/a_b_2"], flat["top1/low"]) == (
        0.5,
        1,
        result.intervals["top1"].low,
    )
    assert None in result.slices[0].metrics.values()
    assert all(type(value) in (int, float) for value in flat.values())
    assert all(re.fullmatch(r"[\w. /-]+", name) and ".." not in name for name in flat)
