"""`report --cluster` and `Trace.dask`, on a real scheduler and two workers on loopback."""

import contextlib
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys

import distributed
import pytest
from conftest import run

HOSTS = 6
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
RESULT_LOST_AND_TASK_RUNNING = """
import os
from distributed import WorkerPlugin

class Dies(WorkerPlugin):
    tasks = 0

    def transition(self, key, start, finish, **_):
        self.tasks += finish == "executing"
        if self.tasks == 2:
            os.kill(os.getpid(), 9)

async def dask_setup(worker):
    await worker.plugin_add(Dies())
"""


@contextlib.contextmanager
def dask(*words):
    command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(file, *words):
    return dask("worker", f"--scheduler-file={file}", "--no-nanny", "--nthreads=1", *words)


@pytest.fixture(scope="module")
def scheduler(site, tmp_path_factory):
    file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    with (
        dask("scheduler", "--port=0", f"--scheduler-file={file}"),
        distributed.Client(scheduler_file=file, timeout=120) as client,
    ):
        yield file, client


@pytest.fixture(scope="module")
def cluster(scheduler):
    file, client = scheduler
    with worker(file):
        client.wait_for_workers(1, timeout=120)
        yield scheduler


def pytorch_file(rank, folder):
    """Steps of three kernels and an all-reduce, in which all wait for rank 4."""
    jitter, events = random.Random(rank), []

    def add(category, name, start, duration, tid=1, **details):
        event = {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": tid, "args": details}
        events.append({**event, "ts": start, "dur": duration})

    for step in range(30):
        now = 10_000 * (step + 1)
        add("user_annotation", f"ProfilerStep#{step}", now, 9000)
        for index, name in enumerate(["gemm", f"only_on_{rank}", "add", "ncclDevKernel_AllReduce"]):
            ids = {"correlation": 4 * step + index + 1}
            add("cuda_runtime", "cudaLaunchKernel", now, 20, **ids)
            duration = jitter.randrange(500, 600) * (4 if rank == 4 else 1)
            if index == 3:
                duration = 10_000 * (step + 1) + 8000 - now
                ids |= {"Collective name": "allreduce", "Process Group Name": "0"}
                ids |= {"Group size": HOSTS, "In msg nelems": 1000, "dtype": "Float"}
            add("kernel", name, now + 25, duration, tid=7, device=0, stream=7, **ids)
            now += duration + 30
    file = folder / f"{rank}.json"
    about = {"host_name": f"node{rank}", "distributedInfo": {"rank": rank, "world_size": HOSTS}}
    file.write_text(json.dumps({"schemaVersion": 1, **about, "traceEvents": events}))
    return file


@pytest.fixture(scope="module")
def job(command, tmp_path_factory):
    """Six imported hosts and a recorded one, with counters and with a range that never ends."""
    folder = tmp_path_factory.mktemp("job")
    files = [pytorch_file(rank, folder) for rank in range(HOSTS)]
    run(command, "import", *files, "-o", folder / "ranks")
    killed = "import os, wavetap; wavetap.range('stuck').__enter__(); os.kill(os.getpid(), 9)"
    run(command, "record", "-o", folder / "killed", "--", sys.executable, "-c", killed, status=137)
    run(command, "demo", "--device=host", "-o", folder / "demo")
    traces = [folder / name for name in ["ranks", "killed", "demo"]]
    run(command, "merge", *traces, "-o", folder / "job.wavetap")
    return folder / "job.wavetap"


def rounded(text):
    """Merging adds in another order, which shows in the last digits of a variance."""
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number), rel=1e-9))


@pytest.fixture
def report(command, monkeypatch):
    monkeypatch.setenv("WAVETAP_PYTHON", sys.executable)
    return lambda *words, **options: run(command, "report", *words, **options)


def test_a_cluster_without_workers_or_scheduler_is_an_error(scheduler, report, job, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "3s")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = report(job, f"--cluster=127.0.0.1:{deaf.getsockname()[1]}", status=1)
    assert done.stdout == "" and "cannot reach Dask's scheduler" in done.stderr
    done = report(job, "--cluster", scheduler[0], status=1)
    assert done.stdout == "" and "has had no worker" in done.stderr


def test_two_workers_give_the_report_of_one_machine(cluster, report, wavetap, job):
    file, client = cluster
    alone = report(job, "--format=json").stdout
    parts = json.loads(alone)
    assert len(parts["timelines"]) == HOSTS + 1 and len(parts["ranks"]) == HOSTS
    assert parts["stragglers"][0]["rank"] == 4 and not parts["complete"]
    with worker(file):
        client.wait_for_workers(2, timeout=120)
        address = client.scheduler.address
        assert wavetap.open(job).report(cluster=address) == rounded(alone)
        assert report(job, "--all", "--cluster", file).stdout == report(job, "--all").stdout
        with pytest.warns(wavetap.IncompleteTraceWarning):
            counts = wavetap.open(job).dask("kernels").groupby("name").size().compute()
        assert counts.to_dict() == {it["name"]: it["count"] for it in parts["kernels"]}


def test_a_worker_that_is_killed_midway_changes_nothing(cluster, report, job, folder):
    file, client = cluster
    (folder / "dies.py").write_text(RESULT_LOST_AND_TASK_RUNNING)
    before = set(client.nthreads())
    with worker(file, f"--preload={folder / 'dies.py'}") as doomed:
        while not set(client.nthreads()) - before:
            with pytest.raises(subprocess.TimeoutExpired):
                doomed.wait(0.1)
        together = report(job, "--format=json", "--cluster", file).stdout
        assert doomed.wait(60) == -signal.SIGKILL
    assert json.loads(together) == rounded(report(job, "--format=json").stdout)


@pytest.mark.parametrize("harm", ["missing", "corrupt"])
def test_a_part_that_is_missing_or_corrupt_is_an_error(cluster, report, job, harm):
    shutil.copytree(job, "copy")
    part = max(os.scandir("copy/kernels"), key=lambda it: it.stat().st_size)
    if harm == "missing":
        os.remove(part)
    else:
        with open(part, "r+b") as file:
            file.seek(100)
            file.write(b"harm")
    done = report("copy", "--cluster", cluster[0], status=1)
    assert done.stdout == "" and "kernels" in done.stderr and harm in done.stderr
