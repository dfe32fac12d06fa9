import os
from pathlib import Path

import numpy as np
import pytest

import evalcli
from tests.engine.conftest import correct_rows


def score(**settings):
    return evalcli.accuracy("scores.npy", "labels.npy", checkpoint="kept", **settings)


def test_an_input_that_changed_behind_its_size_and_time(job):
    before, status = score().counts["correct_top1"], os.stat("scores.npy")
    np.save("scores.npy", -np.load("scores.npy"))
    os.utime("scores.npy", ns=(status.st_atime_ns, status.st_mtime_ns))
    result = score()
    assert result.counts["correct_top1"] == correct_rows().sum() != before
    assert "started afresh" in result.run.notes[0]


def test_changed_settings_neither_use_nor_lose_the_old_shards(job):
    score(top_k=1)
    assert "started afresh" in score(top_k=2).run.notes[0]
    assert "8 of 8 shards" in score(top_k=1, workers=3, batch_size=9).run.notes[0]


def test_damaged_shards_are_scored_again(job):
    score(output="rows.npy")
    for path in (next(Path("kept").glob("*/shard-2-*.state")), next(Path("kept").glob("*/shard-5-*.rows0"))):
        path.write_bytes(path.read_bytes()[:-20])
    assert "6 of 8 shards" in score(output="rows.npy").run.notes[0]
    assert np.array_equal(np.load("rows.npy"), correct_rows())


def test_arrays_in_memory_are_refused(job):
    with pytest.raises(evalcli.InputError, match="needs inputs that are files"):
        evalcli.accuracy(np.load("scores.npy"), "labels.npy", checkpoint="kept")
