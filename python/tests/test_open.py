"""`wavetap.open`: every way to read a trace gives the same rows."""

import gc
import gzip
import json
import shutil
import signal
import subprocess

import pytest
from conftest import rows, run

COLUMNS = ["dispatch_id", "name", "start_ns", "external_id"]


def every_way(trace, table, columns):
    def of_pandas(frame):
        return frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)

    select = f"select {', '.join(columns)} from {table}"
    found = [
        rows(trace, select),
        trace.duckdb().sql(select).fetchall(),
        [tuple(row.values()) for row in trace.arrow(table, columns).to_pylist()],
        of_pandas(trace.pandas(table, columns)),
        trace.polars(table, columns).rows(),
        of_pandas(trace.dask(table)[columns].compute(scheduler="synchronous")),
    ]
    first, *others = (sorted(way, key=repr) for way in found)
    assert all(other == first for other in others)
    return first


def test_every_way_gives_the_rows_of_the_report(wavetap, demo):
    trace = wavetap.open(demo)
    kernels = every_way(trace, "kernels", COLUMNS)
    assert len(kernels) == sum(it["count"] for it in trace.report()["kernels"]) > 0
    assert trace.verdict() == wavetap.Verdict(True, [])


def test_an_empty_table_has_its_columns(wavetap, demo):
    assert every_way(wavetap.open(demo), "losses", ["kind", "count"]) == []


def test_a_journal_that_was_left_is_read_and_warned_of(wavetap, command, script):
    program = script("""
        import os
        for _ in range(1000):
            wavetap.mark("tick")
        os.kill(os.getppid(), 9)
    """)
    run(command, "record", "-o", "run.wavetap", "--", *program, status=-signal.SIGKILL)
    trace = wavetap.open("run.wavetap")
    with pytest.warns(wavetap.IncompleteTraceWarning):
        assert every_way(trace, "markers", ["name"]) == [("tick",)] * 1000
        connection = trace.duckdb()
    del trace
    gc.collect()
    assert connection.sql("select count(*) from markers").fetchall() == [(1000,)]


def test_a_pytorch_trace_opens_directly(wavetap, shared_data):
    file = shared_data / "kineto/vllm-decode-graph.json.gz"
    events = json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
    durations = sorted(round(it["dur"] * 1000) for it in events if it.get("cat") == "kernel")
    kernels = every_way(wavetap.open(file), "kernels", ["start_ns", "end_ns"])
    assert sorted(end - start for start, end in kernels) == durations


def test_a_diff_is_the_commands(wavetap, command, demo):
    printed = subprocess.check_output([command, "diff", demo, demo, "--format=json"])
    assert wavetap.open(demo).diff(demo) == wavetap.diff([demo], [demo]) == json.loads(printed)


def test_mistakes_name_their_cause(wavetap, demo):
    trace = wavetap.open(demo)
    for mistake, message in [
        (lambda: wavetap.open("absent.wavetap"), "absent.wavetap"),
        (lambda: trace.arrow("kernel"), "no table 'kernel'\nIt has .*kernels"),
        (lambda: trace.pandas("kernels", ["duration"]), "no column 'duration'"),
        (lambda: trace.sql("delete from kernels"), "read"),
    ]:
        with pytest.raises(wavetap.Error, match=message):
            mistake()


def test_a_part_that_vanishes_is_an_error(wavetap, demo):
    trace = wavetap.open(shutil.copytree(demo, "copy.wavetap"))
    frame = trace.dask("kernels")
    for part in trace.path.glob("kernels/*"):
        part.unlink()
    for read in [lambda: trace.arrow("kernels"), lambda: frame.compute(scheduler="synchronous")]:
        with pytest.raises(wavetap.Error, match="cannot read a part"):
            read()
