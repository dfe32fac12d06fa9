import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pyarrow import feather

import evalcli
from evalcli.formats import stores
from evalcli.formats.location import Location
from tests.conftest import ROOT
from tests.contract.conftest import assert_same, case, figures  # noqa: F401
from tests.engine.conftest import cli  # noqa: F401

RNG = np.random.default_rng(0)
LABELS = RNG.integers(8, size=200_000)
SCORES = np.float32(np.eye(8)[LABELS] + RNG.normal(size=(len(LABELS), 8)))
RIGHT = SCORES.argmax(1) == LABELS


def table(rows=slice(None)):
    scores = pa.FixedSizeListArray.from_arrays(SCORES[rows].ravel(), 8)
    return pa.table({"scores": scores, "label": LABELS[rows]})


def test_every_case_gives_its_result_and_its_rows(case, bucket, tmp_path):  # noqa: F811
    bucket.copy(case.folder / "whole", "in")
    inputs = json.loads(json.dumps(case.inputs).replace(str(case.folder / "whole"), f"{bucket.url}/in"))
    output = {"output": f"{bucket.url}/rows.parquet"} if case.writes else {}
    function = getattr(evalcli, case.command.replace("-", "_"))
    result = function(**inputs | case.analysis | output)
    found = json.dumps(figures(result)).replace(f"{bucket.url}/in", str(case.folder / "whole"))
    assert_same(json.loads(found), json.loads(json.dumps(figures(case.result))))
    if case.writes:
        assert pq.read_table(pa.BufferReader(bucket.get("rows.parquet"))).num_rows == len(case.rows)


WRITERS = {
    "a.parquet": lambda path: pq.write_table(table(), path),
    "a.arrow": lambda path: feather.write_feather(table(), path, compression="uncompressed"),
    "a.feather": lambda path: feather.write_feather(table(), path, compression="zstd"),
    "a.npz": lambda path: np.savez_compressed(path, scores=SCORES, label=LABELS),
    "a.csv.gz": lambda path: pd.DataFrame({"prediction": SCORES.argmax(1), "label": LABELS}).to_csv(path),
    "a b+c%20é#.jsonl": lambda path: pd.DataFrame({"pred": SCORES.argmax(1), "label": LABELS}).to_json(
        path, orient="records", lines=True
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(bucket, tmp_path, name):
    WRITERS[name](tmp_path / name)
    url = bucket.put(f"x/{name}", (tmp_path / name).read_bytes())
    result = evalcli.accuracy(url)
    assert (result.counts["correct_top1"], result.run.inputs[0].path) == (RIGHT.sum(), url)


@pytest.mark.parametrize("ending", [".npy", ".parquet"])
def test_large_objects_are_fetched_by_ranges_and_about_once(bucket, relay, tmp_path, ending):
    scores, labels = np.float32(RNG.random((120_000, 64))), LABELS[:120_000]
    if ending == ".npy":
        np.save(tmp_path / "a.npy", scores)
    else:
        column = pa.FixedSizeListArray.from_arrays(scores.ravel(), 64)
        pq.write_table(pa.table({"scores": column}), tmp_path / "a.parquet", use_dictionary=False)
    result = evalcli.accuracy(bucket.copy(tmp_path / f"a{ending}", f"a{ending}"), labels)
    assert result.counts["correct_top1"] == (scores.argmax(1) == labels).sum()
    gets = [head for head in relay.requests if head.startswith(f"GET /{bucket.name}/a.")]
    sizes = [int(end) - int(start) for head in gets for start, end in re.findall(r"bytes=(\d+)-(\d+)", head)]
    assert len(gets) == len(sizes) < 80
    assert max(sizes) <= 8 << 20
    assert scores.nbytes < sum(sizes) < 1.5 * scores.nbytes


def test_a_listing_of_over_a_thousand_objects(bucket, relay, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for index in range(1100):
        (folder / f"part-{index:04}.csv").write_text(f"prediction,label\n{index % 3},{index % 2}\n")
    (folder / "_SUCCESS").touch()
    url = bucket.copy(folder, "parts")
    right = [index % 3 == index % 2 for index in range(1100)]
    counts = evalcli.accuracy(url + "/").counts
    assert (counts["total"], counts["correct_top1"]) == (1100, sum(right))
    assert len(relay.requests) < 3.1 * 1100, "each object is asked about, read, and asked about again"
    counts = evalcli.accuracy(f"{url}/part-10?[05].csv").counts
    assert (counts["total"], counts["correct_top1"]) == (20, sum(right[1000::5]))


def test_partitions_members_and_side_files(bucket, tmp_path):
    pq.write_to_dataset(table(slice(99)).append_column("site", [["a", "b", "c"] * 33]), "t", ["site"])
    np.savez("both.npz", logits=SCORES[:99], truth=LABELS[:99])
    classes = bucket.put("classes.txt", "\n".join("abcdefgh").encode())
    result = evalcli.accuracy(bucket.copy(tmp_path / "t", "t") + "/**/*.parquet", by="site", classes=classes)
    assert [part.counts["correct_top1"] for part in result.slices] == [
        RIGHT[at:99:3].sum() for at in range(3)
    ]
    both = bucket.copy(tmp_path / "both.npz", "both.npz")
    assert evalcli.accuracy(f"{both}:logits", f"{both}:truth").counts["correct_top1"] == RIGHT[:99].sum()


def test_the_demo_runs_from_a_bucket(bucket, cli):  # noqa: F811
    bucket.copy(ROOT / "sample_data", "sample_data")
    reports = [
        cli("run", config, "--json", "-")
        for config in (
            ROOT / "configs/demo.yaml",
            bucket.copy(ROOT / "configs/demo.yaml", "configs/demo.yaml"),
        )
    ]
    assert [code for code, *_ in reports] == [0, 0]
    here, there = ([job["result"]["metrics"] for job in json.loads(out)["jobs"]] for _, out, _ in reports)
    assert here == there


def test_a_yolo_data_set(bucket, tmp_path):
    for folder in ("set/images/val", "set/labels/val", "set/run"):
        (tmp_path / folder).mkdir(parents=True)
    for name, found in (("a", "0.5 0.5 0.2 0.2"), ("b", "0.1 0.1 0.1 0.1")):
        Image.new("RGB", (40, 30)).save(f"set/images/val/{name}.jpg")
        (tmp_path / f"set/labels/val/{name}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
        (tmp_path / f"set/run/{name}.txt").write_text(f"0 {found} {0.9 if name == 'a' else 0.1}\n")
    (tmp_path / "set/data.yaml").write_text("path: .\nval: ./images/val\nnames: [cat]\n")
    url = bucket.copy(tmp_path / "set", "set")
    result = evalcli.mean_ap(f"{url}/run", f"{url}/data.yaml", html="page.html", strict=True)
    assert result.metrics["ap"] == pytest.approx(51 / 101)
    assert result.pictures[0].file.name == f"{url}/images/val/b.jpg"


def test_inspect_finds_the_labels_beside_an_object(bucket, tmp_path, cli):  # noqa: F811
    np.save("scores.npy", SCORES[:99])
    np.save("labels.npy", LABELS[:99])
    url = bucket.copy(tmp_path, "run")
    assert (
        f"evalcli accuracy {url}/scores.npy --labels {url}/labels.npy"
        in cli("inspect", f"{url}/scores.npy")[1]
    )


def test_a_table_with_a_log_is_refused(bucket, tmp_path):
    pq.write_table(table(slice(9)), "a.parquet")
    bucket.put("t/_delta_log/0.json", b"{}")
    bucket.copy(tmp_path / "a.parquet", "t/a.parquet")
    with pytest.raises(evalcli.InputError, match="is a Delta table"):
        evalcli.accuracy(f"{bucket.url}/t")


def test_a_replaced_object_is_read_anew_even_within_a_second(bucket):
    for label, expected in ((1, 1), (0, 0)):
        url = bucket.put("a.csv", b"prediction,label\n1,%d\n" % label)
        assert evalcli.accuracy(url, checkpoint="kept").metrics["top1"] == expected


def test_any_reads_and_seeks_give_the_objects_bytes(bucket, monkeypatch):
    monkeypatch.setattr(stores, "HEAD_BYTES", 100)
    monkeypatch.setattr(stores, "REQUEST_BYTES", 5000)
    data, position = RNG.bytes(60_000), 0
    with Location.of(bucket.put("a.gz", data)).open() as file:
        for _ in range(200):
            position = file.seek(int(RNG.integers(61_000))) if RNG.random() < 0.3 else position
            count = int(RNG.choice([1, 90, 3000, 20_000]))
            read = file.read(count)
            assert read == data[position : position + count]
            position += len(read)


def test_keys_that_may_not_ask_about_a_prefixs_own_name(bucket, monkeypatch):
    bucket.put("in/a?b=1.csv", b"prediction,label\n1,1\n")
    locate = stores.locate

    class Limited:
        def __init__(self, system):
            self.system, self.open_input_file = system, system.open_input_file

        def get_file_info(self, asked):
            if isinstance(asked, str) and "/in/" not in asked:
                raise OSError("AWS Error ACCESS_DENIED during HeadObject operation")
            return self.system.get_file_info(asked)

    monkeypatch.setattr(stores, "locate", lambda url: (Limited(locate(url)[0]), locate(url)[1]))
    assert evalcli.accuracy(f"{bucket.url}/in").counts["total"] == 1
