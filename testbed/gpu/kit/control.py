"""Checks of recording only a part of a run, of tools, and of the other commands."""

import bisect
import json
import re
from collections import Counter, defaultdict

from .check import KIT, WAVETAP, Check
from .process import Command
from .recording import Trace, record

BUSY_THREADS = 6


def start_stop(check: Check) -> None:
    trace = Trace(check)
    job = check.serve([*trace.recorder("--start-paused"), check.programs / "job"])
    job.run(3)
    for recorded, paused in ((5, 7), (11, 13)):
        check.run([WAVETAP, "start", trace.path])
        job.run(recorded)
        check.run([WAVETAP, "stop", trace.path])
        job.run(paused)
    job.finish()
    trace.expect_complete()

    # A step's number is the grid of its `numbered` kernel.
    steps = [*range(4, 9), *range(16, 27)]
    wanted = {("cudaLaunchKernel", "numbered", step): 1 for step in steps}
    wanted["cudaGraphLaunch", "in_graph", 1] = 5 * len(steps)
    check.counts("kernels", trace.launches("kernels", "name", "grid_x"), wanted)
    nodes = {node for node in trace.rows("kernels", "graph", "graph_node") if None not in node}
    check.equal("graph nodes", len(nodes), 5)
    check.equal("recording spans", trace.count("recording_spans"), 2)
    allocations = trace.rows("allocations", "operation", "memory", "bytes")
    check.counts("allocations", allocations, {("allocate", "device", 12 << 20): 1})


def busy_windows(check: Check) -> None:
    """Recording starts and stops while the program's threads are inside their calls."""
    traces = [Trace(check) for _ in range(4)]
    program: Command = [check.programs / "busy_threads", "10"]
    runs = [check.start([*it.recorder("--window", "100ms/400ms"), *program]) for it in traces]
    check.equal("exit statuses", {run.wait() for run in runs}, {0})
    for trace in traces:
        trace.expect_complete()
        _expect_each_thread_in_each_window(check, trace)


def _expect_each_thread_in_each_window(check: Check, trace: Trace) -> None:
    """At the very edge of a window, a thread may have a call without its work, or the reverse."""
    with_work = {
        *trace.column("kernels", "correlation_id"),
        *trace.column("copies", "correlation_id"),
    }
    check.expect(None not in with_work, "some work has no correlation id")
    starts = sorted(trace.column("recording_spans", "start_ns"))
    # By window and thread, a letter for each launch: whether it has Work or is Bare.
    launches: dict[tuple[int, int], str] = defaultdict(str)
    calls = trace.rows("api_calls", "start_ns", "tid", "name", "correlation_id")
    for start, tid, name, correlation in sorted(calls):
        if "Synchronize" not in name:
            launches[bisect.bisect(starts, start), tid] += "W" if correlation in with_work else "B"
    bare = sum(letters.strip("B").count("B") for letters in launches.values())
    check.equal("launches without their work", bare, 0)
    threads = Counter(window for (window, _), letters in launches.items() if "W" in letters)
    # The program begins and ends at any point of a window.
    counts = list(threads.values())[1:-1]
    check.expect(len(counts) >= 20, f"only {len(counts)} whole windows have work")
    check.equal("threads with work in a window", set(counts), {BUSY_THREADS})


def capture_range(check: Check) -> None:
    for option, kernel, count in (
        ("cudaProfilerApi", "in_profiler_range", 5),
        ("marker:steady", "in_marker", 11),
    ):
        trace = record(check, [check.programs / "ranges"], "--capture-range", option)
        kernels = trace.launches("kernels", "name")
        check.counts(f"{option}: kernels", kernels, {("cudaLaunchKernel", kernel): count})
        check.equal(f"{option}: recording spans", trace.count("recording_spans"), 1)


def per_request(check: Check) -> None:
    trace = Trace(check)
    recorder = trace.recorder("--tool", KIT / "tools/libgpu_time_per_request.so")
    printed = check.run([*recorder, check.programs / "requests"]).stderr
    lines = re.findall(r"^request (\d+): (\d+) kernels?, (\d+) cop\w+, (\d+) ns$", printed, re.M)
    rows = [tuple(map(int, line)) for line in lines]
    wanted = {(request, 10 + request, request): 1 for request in range(1, 13)}
    check.counts("request, kernels, copies", (row[:3] for row in rows), wanted)
    # Each kernel spins for 20 us, by a timer that may tick only once a microsecond.
    short = [row for row in rows if row[3] < row[1] * 18_000]
    check.equal("requests with less time than their kernels spin for", short, [])
    trace.expect_complete()
    check.equal("kernels", len(trace.launches("kernels")), sum(range(11, 23)) + 12 * 3)


def devices(check: Check) -> None:
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    name = check.run(query).stdout.splitlines()[0]
    listed = json.loads(check.run([WAVETAP, "devices", "--format", "json"]).stdout)
    check.data["devices"] = listed
    check.expect(name in json.dumps(listed), f"`devices` does not list {name}")

    trace = record(check, [check.programs / "graph"])
    names = dict(trace.rows("devices", "device", "name"))
    used = {names.get(device) for device in trace.column("kernels", "device")}
    check.equal("the kernels' device", used, {name})

    doctor = check.run([WAVETAP, "doctor"]).stdout
    check.expect("cupti" in doctor.lower(), "`doctor` does not mention CUPTI")


def demo(check: Check) -> None:
    trace = Trace(check)
    check.run([WAVETAP, "demo", "-o", trace.path])
    trace.expect_complete()
    runtimes = {runtime for _, runtime in trace.launches("kernels", "runtime")}
    check.equal("the runtime of the demo's kernels", runtimes, {"cuda"})


def readers(check: Check) -> None:
    trace = record(check, [check.programs / "launches"])
    sql = "select count(*) as n from kernels join api_calls using (process, correlation_id)"
    joined = check.run([WAVETAP, "query", trace.path, sql, "--format", "json"]).stdout
    check.equal("`query`", json.loads(joined), [{"n": 10_051}])
    report = check.run([WAVETAP, "report", trace.path]).stdout
    check.expect("from_thread" in report, "`report` does not name the main kernel")
    export = check.new_path(".pftrace")
    check.run([WAVETAP, "export", trace.path, "--format", "perfetto", "-o", export])
    check.expect(b"from_thread" in export.read_bytes(), "the export does not name the main kernel")
