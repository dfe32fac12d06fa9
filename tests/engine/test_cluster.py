import json
import os
import signal
import socket
import subprocess
import time
from functools import partial
from pathlib import Path

import dask
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import evalcli
from evalcli import kernels
from evalcli.api.jobs import parse_job, run_job
from evalcli.engine.cluster import LOCAL_OPTIONS
from evalcli.engine.scan import Scan
from tests.conftest import EVALCLI
from tests.engine.conftest import ROWS, correct_rows


def test_relative_paths_reach_workers_in_another_folder(job, cluster):
    result = evalcli.accuracy(
        "scores.npy", "labels.npy", scheduler=cluster.scheduler_address, output="rows.npy"
    )
    assert np.array_equal(np.load("rows.npy"), correct_rows())
    assert [given.path for given in result.run.inputs] == ["scores.npy", "labels.npy"]


def test_bad_input_on_a_worker_gives_the_usual_message(job, cli, cluster):
    scores = np.load("scores.npy")
    scores[301, 2] = np.nan
    np.save("scores.npy", scores)
    code, _, err = cli(*job, "--output", "rows.csv", "--scheduler", cluster.scheduler_address)
    assert (code, err) == (2, cli(*job)[2])
    assert "scores.npy, row 301" in err
    assert sorted(os.listdir()) == ["labels.npy", "scores.npy"]


def hold_back_a_shard(folder):
    """Run on a worker: the second shard starts to write only when the first has ended the job."""
    from evalcli.engine import shards

    writer = shards.frame_writer

    def held(path, **options):
        while "shard-2-" in path and not Path(folder, "ended").exists():
            Path(folder, "held").touch()
            time.sleep(0.01)
        while "shard-1-" in path and not Path(folder, "held").exists():
            time.sleep(0.01)
        return writer(path, **options)

    shards.frame_writer = held


def test_a_shard_that_outlives_its_failed_job_leaves_nothing(job, cli, tmp_path_factory):
    signs = tmp_path_factory.mktemp("signs")
    np.save("labels.npy", np.r_[6, np.load("labels.npy")[1:]])
    options = LOCAL_OPTIONS | {"threads_per_worker": 2}  # one for each of those shards
    with LocalCluster(n_workers=1, **options) as own, Client(own, set_as_default=False) as client:
        client.run(hold_back_a_shard, str(signs))
        assert cli(*job, "--output", "rows.csv", "--scheduler", own.scheduler_address)[0] == 2
        (signs / "ended").touch()
        while any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()):
            time.sleep(0.01)
    assert (signs / "held").exists()
    assert sorted(os.listdir()) == ["labels.npy", "scores.npy"]


def test_a_killed_worker_changes_nothing(job, cluster):
    with Client(cluster, set_as_default=False) as client:
        victims = list(client.run(os.getpid).values())[:1]
        settings = {
            "predictions": "scores.npy",
            "labels": "labels.npy",
            "output": "rows.npy",
            "batch_size": 1,
        }
        waiting = []

        def kill(done, total):
            if victims:
                waiting.append(
                    sum(len(worker.processing) for worker in list(cluster.scheduler.workers.values()))
                )
                os.kill(victims.pop(), signal.SIGKILL)

        result = run_job(parse_job("accuracy", settings | {"scheduler": cluster.scheduler_address}), kill)
        client.wait_for_workers(2, timeout=60)
    assert waiting[0] > 0, "the worker must die with shards still to do"
    assert (result.counts["total"], result.counts["correct_top1"]) == (ROWS, correct_rows().sum())
    assert np.array_equal(np.load("rows.npy"), correct_rows())


def test_a_local_cluster_listens_on_loopback_only(job):
    addresses, others = set(), psutil.Process().children(recursive=True)  # such as other tests' servers

    def look(done, total):
        for process in {psutil.Process(), *psutil.Process().children(recursive=True)}.difference(others):
            listening = [c for c in process.net_connections("inet") if c.status == psutil.CONN_LISTEN]
            addresses.update(connection.laddr.ip for connection in listening)

    settings = {"predictions": "scores.npy", "labels": "labels.npy", "scheduler": "local", "workers": 1}
    assert run_job(parse_job("accuracy", settings), look).counts["total"] == ROWS
    assert addresses == {"127.0.0.1"}


def test_a_local_cluster_prints_nothing_of_its_own(job):
    np.save("labels.npy", np.r_[np.load("labels.npy")[:-1], 6])
    command = [*EVALCLI, *job, "--scheduler", "local", "--workers", "1", "--json", "result.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"error: labels.npy, row {ROWS - 1}")
    assert done.stderr.count("\n") == 1
    assert not Path("result.json").exists()


def test_a_checkpoint_outlives_its_cluster(job, cli, cluster):
    cli(*job, "--checkpoint", "kept", "--scheduler", cluster.scheduler_address)
    result = json.loads(cli(*job, "--checkpoint", "kept", "--json", "-")[1])
    assert "8 of 8 shards" in result["run"]["notes"][0]
    assert result["counts"]["correct_top1"] == correct_rows().sum()


def test_a_scheduler_that_does_not_answer(job, cli):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        code, _, err = cli(*job, "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert code == 4
    assert "The Dask cluster at tcp://127.0.0.1" in err


@pytest.mark.parametrize("address", ["pigeon://127.0.0.1:1", "tcp://127.0.0.1:port"])
def test_a_bad_address(job, cli, address):
    code, _, err = cli(*job, "--scheduler", address)
    assert code == 2
    assert "expected local, or an address" in err


def test_a_tls_address_needs_its_certificates(job, cli):
    absent = {f"distributed.comm.tls.{key}": "absent.pem" for key in ("ca-file", "client.cert")}
    for config, cause in (({}, "none are set"), (absent, "they cannot be read")):
        with dask.config.set(config):
            code, _, err = cli(*job, "--scheduler", "tls://127.0.0.1:1")
        assert (code, f"needs TLS certificates, and {cause}" in err) == (2, True)


def note_the_worker(folder):
    """Run on a worker: each of its shards is then slow, and leaves a file of its name."""
    run = Scan.run

    def noted(*arguments):
        Path(folder, f"worker-{os.getpid()}").touch()
        time.sleep(0.15)
        return run(*arguments)

    Scan.run = noted


def test_an_adaptive_cluster_grows_and_its_late_workers_get_work(job, tmp_path):
    with LocalCluster(n_workers=0, **LOCAL_OPTIONS) as own, Client(own, set_as_default=False) as client:
        client.register_worker_callbacks(partial(note_the_worker, str(tmp_path)))
        own.adapt(minimum=0, maximum=3, target_duration="1s", interval="0.1s", wait_count=100)
        result = evalcli.accuracy("scores.npy", "labels.npy", scheduler=own.scheduler_address)
    assert result.counts["correct_top1"] == correct_rows().sum()
    assert len(list(tmp_path.glob("worker-*"))) > 1


def lend_a_card(lends):
    """Run on a worker: the NumPy kernels stand in for a GPU."""
    from evalcli.kernels import cuda, numpy

    card = type("Card", (numpy.NumpyBackend,), {"name": "cuda (a stand-in)"})
    vars(cuda).setdefault("real", cuda.open_device)
    cuda.open_device = (lambda index: card()) if lends else cuda.real
    kernels.select.cache_clear()


def test_only_the_workers_need_a_gpu(job, cli, cluster):
    arguments = [*job, "--device", "cuda:77", "--scheduler", cluster.scheduler_address, "--json", "-"]
    code, _, err = cli(*arguments)
    assert (code, "On a worker of the cluster" in err) == (2, True)
    with Client(cluster, set_as_default=False) as client:
        client.run(lend_a_card, True)
        try:
            result = json.loads(cli(*arguments)[1])
        finally:
            client.run(lend_a_card, False)
    assert (result["run"]["backend"], result["counts"]["correct_top1"]) == (
        "cuda (a stand-in)",
        correct_rows().sum(),
    )


def test_reports_hold_paths_as_they_were_typed(job, cli, cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("run.yaml").write_text(
        "jobs:\n  a: {command: accuracy, predictions: scores.npy, labels: '~/labels.npy'}"
    )
    reports = [f"--{kind}=r.{kind}" for kind in ("json", "markdown", "junit", "csv", "html")]
    for arguments in ([], ["--set", f"scheduler={cluster.scheduler_address}", "--set", "labels=labels.npy"]):
        for _ in range(2):
            assert cli("run", "run.yaml", "--set", "checkpoint=kept", *arguments, *reports)[0] == 0
        assert [path.name for path in tmp_path.glob("r.*") if str(tmp_path) in path.read_text()] == []
