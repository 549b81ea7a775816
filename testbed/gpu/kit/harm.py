"""Checks that no kernel goes missing unsaid, and that PyTorch's own machinery is not disturbed."""

import json
import struct
import sys
import time
from collections import Counter

from .check import KIT, WAVETAP, Check
from .process import Command
from .recording import INCOMPLETE, Trace
from .toolkit import TRAINING_TIMEOUT_S


def _kill_both(check: Check, scene: str, after_s: float) -> tuple[int, int, int, int]:
    """Gives the launches begun and returned, the kernels recorded, and those counted as unseen."""
    trace, counts = Trace(check), check.new_path(".counts")
    job = check.serve([*trace.recorder(), check.programs / "unseen", scene, counts])
    job.wait_until_ready()
    job.request(1)
    if scene == "idle":
        job.reply()
    time.sleep(after_s)
    job.process.end()  # SIGKILL to the group, which holds both.
    check.run([WAVETAP, "finish", trace.path])  # It waits until the program is gone.
    check.equal(f"{scene}: status of `wavetap check`", trace.verdict(), INCOMPLETE)

    begun, returned = struct.unpack("<qq", counts.read_bytes())
    losses = [row for row in trace.rows("losses", "kind", "count", "reason") if row[0] == "kernels"]
    strange = [row for row in losses if row[1] is None or "before the process ended" not in row[2]]
    check.equal(f"{scene}: other losses of kernels", strange, [])
    names = Counter(name for _, name in trace.launches("kernels", "name"))
    check.equal(f"{scene}: kernels that were only captured", names["captured"], 0)
    check.note(f"{scene}: {returned} launched, {names.total()} recorded, losses {losses}")
    return begun, returned, names.total(), sum(count or 0 for _, count, _ in losses)


def both_killed_idle(check: Check) -> None:
    got = _kill_both(check, "idle", 0.5)
    check.equal("begun, returned, recorded, unseen", got, (5400, 5400, 5400, 0))


def both_killed_busy(check: Check) -> None:
    for after_s in (0.7, 1.03, 1.37):
        begun, returned, recorded, unseen = _kill_both(check, "busy", after_s)
        check.expect(recorded > 0 and unseen > 0, f"{recorded} recorded and {unseen} unseen")
        check.expect(
            returned <= recorded + unseen <= begun,
            f"{recorded} recorded + {unseen} unseen is not within {returned} to {begun} launched",
        )


def still_running(check: Check) -> None:
    """A kernel that would spin for 30 s follows 1,000 short ones at once, in the same buffer."""
    trace = Trace(check)
    command: Command = [check.programs / "unseen", "held", check.new_path(".counts")]
    job = check.serve([*trace.recorder(), *command])
    job.run(1)

    def expect_named(when: str, verb: str) -> None:
        reader = check.start([WAVETAP, verb, trace.path])
        reader.wait()
        words = " ".join(reader.stdout.split())
        check.expect(
            "still running" in words and "held" in words, f"`{verb}` {when}: {words[:600]}"
        )

    time.sleep(1.5)
    expect_named("before the stop", "check")
    began = time.monotonic()
    check.run([WAVETAP, "stop", trace.path])
    check.note(f"`stop` took {(took_s := time.monotonic() - began):.2f} s")
    check.at_most("seconds that `stop` took", took_s, 5)
    expect_named("after the stop", "check")
    expect_named("after the stop", "report")
    sql = "select name, count(*) as n, count(end_ns) as timed from kernels group by 1 order by 1"
    live = json.loads(check.run([WAVETAP, "query", trace.path, sql, "--format", "json"]).stdout)
    wanted = [{"name": "held", "n": 1, "timed": 0}, {"name": "tick", "n": 1000, "timed": 1000}]
    check.equal("kernels after the stop", live, wanted)

    # The program and the recording must both be able to go on.
    check.run([WAVETAP, "start", trace.path])
    job.run(1)
    job.finish()
    check.counts("kernels at the end", trace.column("kernels", "name"), {"held": 1, "tick": 1500})
    check.equal("losses", trace.rows("losses", "kind", "count"), [("kernel times", 1)])


def own_profiler(check: Check) -> None:
    """The script's own torch.profiler sees what it does untraced, and wavetap sees it all too."""
    check.timeout_s = TRAINING_TIMEOUT_S
    script: Command = [sys.executable, KIT / "workloads/own_profiler.py"]
    untraced = json.loads(check.run([*script, check.new_path(".json")]).stdout)
    check.equal(
        "untraced, its kernels", [sum(it["kernels"].values()) for it in untraced], [400] * 2
    )
    for options in ([], ["--no-tsc"]):
        trace = Trace(check)
        run = check.run([*trace.recorder(*options), *script, check.new_path(".json")])
        check.equal(f"{options}: its own profiles", json.loads(run.stdout), untraced)
        trace.expect_complete()
        markers = [marker for _, marker in trace.launches("kernels", "marker") if marker]
        wanted = dict.fromkeys(["before", "first", "between", "second", "after"], 400)
        check.counts(f"{options}: kernels by marker", markers, wanted)


def data_loader(check: Check) -> None:
    check.timeout_s = TRAINING_TIMEOUT_S
    for method in ("fork", "spawn"):
        trace = Trace(check)
        run = check.run([*trace.recorder(), sys.executable, KIT / "workloads/loader.py", method])
        check.equal(f"{method}: the sum", int(run.stdout), 3 * 16 * sum(range(64)))
        trace.expect_complete()
        loads = [
            process for process, name in trace.rows("markers", "process", "name") if name == "load"
        ]
        check.equal(f"{method}: loads of each worker", list(Counter(loads).values()), [96, 96])
        for table in ("kernels", "copies"):
            steps = [marker for _, marker in trace.launches(table, "marker")].count("step")
            check.equal(f"{method}: {table} in steps", steps, 24)
