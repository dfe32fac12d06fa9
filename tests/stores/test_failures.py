import os
import signal
from pathlib import Path

import numpy as np
import pytest

import evalcli
from evalcli.api.jobs import parse_job, run_job
from evalcli.formats import store_clients
from tests.engine.conftest import cli, job  # noqa: F401
from tests.stores.conftest import KEY, SECRET, free_port, minio, point_at


@pytest.mark.parametrize("path", ["absent.parquet", "absent/", "*.csv", "a/b/**/*.csv", "absent.npz:scores"])
def test_what_is_missing_is_exit_2(bucket, cli, path):  # noqa: F811
    for url in (f"{bucket.url}/{path}", f"s3://no-such-bucket/{path}"):
        code, _, err = cli("accuracy", url)
        assert (code, "no such" in err, url.removesuffix(":scores") in err) == (2, True, True)


def test_a_missing_baseline_or_bucket_stops_the_run_before_it_writes(bucket, job, cli):  # noqa: F811
    assert cli(*job, "--baseline", f"{bucket.url}/main.json", "--max-drop", "top1=0")[0] == 2
    code, _, err = cli(*job, "--output", "rows.csv", "--json", "s3://no-such-bucket/r.json")
    assert (code, err, os.path.exists("rows.csv")) == (
        2,
        "error: s3://no-such-bucket: no such bucket.\n",
        False,
    )


def test_wrong_keys_are_named_as_the_cause_and_not_shown(bucket, job, cli, monkeypatch):  # noqa: F811
    url = bucket.put("a.csv", b"prediction,label\n1,1\n")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-" + SECRET)
    for arguments in (["accuracy", url], ["accuracy", f"{bucket.url}/*.csv"], [*job, "--json", url]):
        code, _, err = cli(*arguments)
        assert (code, "Check the credentials" in err, SECRET in err) == (2, True, False), arguments


def test_a_refused_connection_is_exit_4(job, cli, monkeypatch):  # noqa: F811
    point_at(monkeypatch, free_port())
    for arguments in (["accuracy", "s3://bucket/a.csv"], [*job, "--json", "s3://bucket/r.json"]):
        code, _, err = cli(*arguments)
        assert (code, "the store failed" in err) == (4, True)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_a_server_that_stops_in_mid_read(tmp_path, monkeypatch, stop):
    monkeypatch.setattr(store_clients, "PATIENCE", 1)
    np.save(tmp_path / "a.npy", np.zeros((4000, 1000), np.float32))
    with minio(tmp_path) as server:
        point_at(monkeypatch, server.port)
        url = server.bucket().copy(tmp_path / "a.npy", "a.npy")
        settings = {
            "predictions": url,
            "labels": np.zeros(4000, int),
            "batch_size": 100,
            "json": tmp_path / "r.json",
        }
        with pytest.raises(evalcli.ResourceError, match=f"{url}: cannot read it"):
            run_job(parse_job("accuracy", settings), lambda *_: server.process.send_signal(stop))
    assert not (tmp_path / "r.json").exists()


def test_an_object_that_is_replaced_in_mid_read(bucket, tmp_path):
    def upload(value):
        np.save("a.npy", np.full((4000, 100), value, np.float32))
        return bucket.copy(tmp_path / "a.npy", "a.npy")

    settings = {"predictions": upload(0), "labels": np.zeros(4000, int), "batch_size": 2000}
    with pytest.raises(evalcli.InputError, match="changed while it was being read"):
        run_job(parse_job("accuracy", settings), lambda *_: upload(1))


URLS = {
    f"https://user:{SECRET}@host.invalid/a.csv?token={SECRET}": "scheme https://",
    "hdfs://cluster/a.csv": "scheme hdfs://",
    "az://container/a.csv": "scheme az://",
    "file:///a.csv": "scheme file://",
    "simplecache::s3://bucket/a.csv": "scheme simplecache::s3://",
    f"s3://{KEY}:{SECRET}@bucket/a.csv": "without keys or a query",
    f"gs://bucket/a.csv?X-Goog-Signature={SECRET}": "without keys or a query",
    "s3://": "s3://BUCKET/KEY",
    str(Path("s3://bucket/a.csv")): "lost a slash",
}


@pytest.mark.parametrize(("url", "message"), URLS.items(), ids=URLS.values())
def test_other_urls_are_refused_by_name_and_make_no_folder(job, cli, monkeypatch, url, message):  # noqa: F811
    point_at(monkeypatch, free_port())
    Path("a.yaml").write_text(f"jobs:\n  a: {{command: accuracy, predictions: scores.npy, json: '{url}'}}")
    Path("b.yaml").write_text("jobs:\n  a: {command: accuracy, predictions: scores.npy}")
    flags = ("--labels", "--classes", "--json", "--output", "--save-state", "--checkpoint", "--baseline")
    commands = [[*job, flag, url] for flag in flags] + [
        [name, url] for name in ("accuracy", "merge", "inspect", "run")
    ]
    for arguments in (*commands, ["run", "a.yaml"], ["run", "b.yaml", "--set", f"labels={url}"]):
        code, out, err = cli(*arguments)
        assert (code, message in err, SECRET in out + err) == (2, True, False), arguments
    assert SECRET not in cli(*job, url)[2]
    assert sorted(os.listdir()) == ["a.yaml", "b.yaml", "labels.npy", "scores.npy"]
