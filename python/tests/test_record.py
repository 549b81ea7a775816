"""`wavetap.record` inside a running program."""

import signal
import time

import nbclient
import nbformat
import pytest
from conftest import rows, run

NAMES = "select name, count(*) from markers group by 1"


def test_each_block_gives_a_whole_trace_of_its_own(wavetap, script, opencl):
    source = f"""
        import ctypes, os
        before = dict(os.environ)
        steps = ctypes.CDLL({str(opencl)!r})
        for times in [1, 2, 3]:
            with wavetap.record() as recording:
                if times == 1:
                    steps.set_up()
                with wavetap.range(f"round {{times}}"):
                    for _ in range(times):
                        steps.launch_ten()
            assert wavetap.open(recording).verdict(), wavetap.open(recording).verdict()
            with wavetap.range("between"):
                steps.launch_ten()
        steps.finish()
        assert dict(os.environ) == before
    """
    assert run(*script(source)).stderr == ""
    for times, name in enumerate(["script", "script-2", "script-3"], 1):
        trace = wavetap.open(f"{name}.wavetap")
        kernels = "select marker, count(end_ns), count(*) from kernels group by 1"
        assert rows(trace, kernels) == [(f"round {times}", 10 * times, 10 * times)]
        assert rows(trace, NAMES) == [(f"round {times}", 1)]
        assert rows(trace, "select count(*) from devices") == [(1,)]


def test_threads_that_record_all_the_while_are_unharmed(wavetap, script):
    source = """
        import threading
        stop = threading.Event()

        def spin():
            while not stop.is_set():
                with wavetap.range("outer"), wavetap.range("inner"):
                    pass

        threads = [threading.Thread(target=spin) for _ in range(3)]
        [thread.start() for thread in threads]
        for number in range(5):
            with wavetap.record(f"{number}.wavetap"):
                wavetap.mark("once")
        stop.set()
    """
    run(*script(source))
    for number in range(5):
        trace = wavetap.open(f"{number}.wavetap")
        assert trace.verdict().losses == []
        assert ("once", 1) in rows(trace, NAMES)
        assert rows(trace, "select count(*) from markers where end_ns < start_ns") == [(0,)]


def test_a_runtime_that_started_earlier_is_named_as_missing(wavetap, script, opencl):
    source = f"""
        import ctypes
        steps = ctypes.CDLL({str(opencl)!r})
        steps.set_up()
        with wavetap.record("run.wavetap"):
            steps.launch_ten()
            steps.finish()
    """
    run(*script(source))
    verdict = wavetap.open("run.wavetap").verdict()
    assert not verdict
    assert "--start-paused" in verdict.losses[0]["reason"]


def test_an_exception_passes_and_leaves_a_whole_trace(wavetap, script):
    source = """
        with wavetap.record("run.wavetap"), wavetap.range("step"):
            raise KeyError("mine")
    """
    assert run(*script(source), status=1).stderr.endswith("KeyError: 'mine'\n")
    assert wavetap.open("run.wavetap").verdict()


def test_a_killed_program_leaves_its_open_range(wavetap, script):
    source = """
        import os
        with wavetap.record("run.wavetap"), wavetap.range("stuck"):
            os.kill(os.getpid(), 9)
    """
    run(*script(source), status=-signal.SIGKILL)
    deadline = time.monotonic() + 60
    while any((trace := wavetap.open("run.wavetap")).path.glob("_journal/*")):
        assert time.monotonic() < deadline, "the collector did not finish"
        time.sleep(0.01)
    with pytest.warns(wavetap.IncompleteTraceWarning):
        assert rows(trace, "select name, end_ns from markers") == [("stuck", None)]


def test_children_neither_join_nor_hold_up_the_block(wavetap, script):
    source = """
        import os, subprocess, sys
        ended, end = os.pipe()
        with wavetap.record("run.wavetap"):
            subprocess.run([sys.executable, "-c", "import wavetap; wavetap.mark('')"], check=True)
            if os.fork() == 0:
                wavetap.mark("forked")
                os.close(end)
                os.read(ended, 1)
                os._exit(0)
            wavetap.mark("parent")
        os.close(end)
        assert os.wait()[1] == 0
    """
    run(*script(source), timeout=60)
    assert rows(wavetap.open("run.wavetap"), NAMES) == [("parent", 1)]


def test_an_earlier_trace_is_replaced_only_when_asked(wavetap, script):
    source = """
        import pytest
        with wavetap.record("run.wavetap"):
            wavetap.mark("first")
            with pytest.raises(wavetap.Error, match="already being recorded"):
                wavetap.record("other.wavetap").__enter__()
        with pytest.raises(wavetap.Error, match="is an earlier trace"):
            wavetap.record("run.wavetap").__enter__()
        assert wavetap.open("run.wavetap").sql("select name from markers") == [{"name": "first"}]
        with wavetap.record("run.wavetap", force=True):
            wavetap.mark("second")
    """
    run(*script(source))
    assert rows(wavetap.open("run.wavetap"), NAMES) == [("second", 1)]


def test_it_is_refused_under_the_command(command, script):
    program = script('wavetap.record("inner.wavetap").__enter__()')
    assert "wavetap.resume" in run(command, "record", "--", *program, status=1).stderr


def test_a_notebook_records_twice_and_shows_the_report(site):
    cell = """
import wavetap
with wavetap.record() as recording, wavetap.range("cell {}"):
    pass
wavetap.open(recording)
"""
    cells = [nbformat.v4.new_code_cell(cell.format(number)) for number in range(2)]
    # Over files, so that nothing listens on a port.
    client = nbclient.NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=120)
    client.create_kernel_manager().transport = "ipc"
    for number, done in enumerate(client.execute().cells):
        (output,) = done.outputs
        assert output.data["text/html"].startswith("<iframe srcdoc=")
        assert f"cell {number}" in output.data["text/html"]
