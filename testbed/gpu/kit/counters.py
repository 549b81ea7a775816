"""Checks of counters. A GPU's counters serve one process at a time, so these run one by one."""

import csv
import math
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

from . import toolkit
from .check import KIT, WAVETAP, Check, Skip
from .process import Command
from .recording import INCOMPLETE, Trace, record
from .turns import Plan, Runner, ratio, take_turns

INSTRUCTIONS, WARPS = "sm__inst_executed.sum", "sm__warps_launched.sum"
BYTES_READ, DURATION = "dram__bytes_read.sum", "gpu__time_duration.sum"
SAXPY_ELEMENTS = 1 << 24
SAXPY_BYTES_READ = 8 * SAXPY_ELEMENTS

# How many kernels of each name `counted` runs.
COUNTED = {"from_thread": 400, "from_driver": 1, "extended": 1, "between": 4, "after_reset": 6}
IN_GRAPHS = {"in_graph": 15}

SAMPLING = Plan(rounds=11, timed_steps=14, untimed_steps=12, warm_up_steps=5)


def values(trace: Trace) -> dict[str, dict[int, float]]:
    """By counter and dispatch."""
    found: dict[str, dict[int, float]] = defaultdict(dict)
    for counter, dispatch, value in trace.rows("counters", "counter", "dispatch_id", "value"):
        found[counter][dispatch] = value
    return found


def _steps(check: Check, command: Command, steps: int) -> list[float]:
    server = check.serve(command)
    seconds = server.run(steps)
    server.finish()
    return seconds


def _saxpy(check: Check, kernels: int, *options: str) -> Trace:
    trace = Trace(check)
    _steps(check, [*trace.recorder(*options), check.programs / "saxpy", str(kernels)], 1)
    check.equal("kernels", trace.count("kernels"), kernels)
    return trace


def _near(check: Check, what: str, got: float, wanted: float, share: float) -> None:
    check.expect(math.isclose(got, wanted, rel_tol=share), f"{what}: {got:g}, not near {wanted:g}")


def counted_launches(check: Check) -> None:
    """Every kernel has one row, and a counted one has its own values."""
    shape = [f"{size}_{axis}" for size in ("grid", "block") for axis in "xyz"]
    described = ["name", "stream", "shared_bytes", *shape]
    program = check.programs / "counted"
    plain = Counter(record(check, [program]).rows("kernels", *described))
    for options, wanted in [
        ([], COUNTED),
        (["-k", "between"], {"between": 4}),
        (["--launch-skip", "10", "--launch-count", "20"], {"from_thread": 20}),
    ]:
        trace = record(check, [program], "--counters", "warps", *options)
        check.counts("kernels", trace.column("kernels", "name"), COUNTED | IN_GRAPHS)
        check.counts("streams and shapes", trace.rows("kernels", *described), plain)
        copies = {("cudaMemsetAsync",): 1, ("cudaMemcpy2DAsync",): 1}
        check.counts("copies", trace.launches("copies"), copies)

        warps = values(trace)["warps"]
        kernels = trace.launches("kernels", "dispatch_id", "name", "serialised", *shape)
        check.counts("counted", (row[2] for row in kernels if row[1] in warps), wanted)
        for _, dispatch, name, serialised, *sizes in kernels:
            due = math.prod(sizes) / 32 if serialised else None
            if warps.get(dispatch) != due:
                check.equal(f"warps of {name}", warps.get(dispatch), due)
                break


def counted_training(check: Check) -> None:
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S
    plain, counted = Trace(check), Trace(check)
    servers = [
        check.serve([*plain.recorder(), *toolkit.TRAINING]),
        check.serve([*counted.recorder("--counters", "memory,occupancy"), *toolkit.TRAINING]),
    ]
    for server in servers:
        server.wait_until_ready()
    for server in servers:
        seconds = server.run(3)
        server.finish()
    counted.expect_complete()
    names = [name for _, name in counted.launches("kernels", "name")]
    check.counts("kernels", names, Counter(plain.column("kernels", "name")))
    check.equal("kernels with values", len(values(counted)["warps"]), len(names))
    check.note(f"a counted step takes {seconds[-1]:.2f} s")


def presets(check: Check) -> None:
    trace = _saxpy(check, 3, "--counters", "memory,compute,occupancy")
    trace.expect_complete()
    check.equal("passes", set(trace.column("counters", "pass")), {0})
    roofline = _saxpy(check, 3, "--counters", "roofline")
    roofline.expect_complete()
    found = {name: list(by.values()) for name, by in (values(trace) | values(roofline)).items()}
    check.expect(all(len(it) == 3 and None not in it for it in found.values()), f"gaps in {found}")
    last = {name: it[-1] for name, it in found.items() if "__" not in name}
    check.note(", ".join(f"{name} {value:.4g}" for name, value in last.items()))
    check.equal("flops", last["flops"], 2 * SAXPY_ELEMENTS)
    _near(check, "bytes read", last["dram_read_bytes"], SAXPY_BYTES_READ, 0.02)
    _near(check, "FLOP a byte", last["flops_per_byte"], 2 / 12, 0.2)
    check.expect(30 < last["dram_share_of_peak"] <= 100, "saxpy should be bound by memory")
    check.expect(0 < last["fp32_share_of_peak"] < 10, "saxpy should hardly compute")
    check.expect(1 <= last["sm_imbalance"] < 1.2, "saxpy should load the SMs evenly")


def roofline_products(check: Check) -> None:
    """A product takes 2 n^3 operations, whether cuBLAS uses the tensor cores or not."""
    check.timeout_s, size = toolkit.TRAINING_TIMEOUT_S, 4096
    program: Command = [sys.executable, KIT / "workloads/products.py", str(size)]
    trace = record(check, program, "--counters", "roofline", "--marker", "product")
    found = values(trace)
    kernels = [row for row in trace.rows("kernels", "dispatch_id", "marker") if row[1]]
    check.equal("products", len({marker for _, marker in kernels}), 4)
    for marker in dict.fromkeys(marker for _, marker in kernels):
        main = max((it for it, of in kernels if of == marker), key=found["flops"].__getitem__)
        _near(check, f"flops of {marker}", found["flops"][main], 2 * size**3, 0.05)
        share = max(found[f"{unit}_share_of_peak"][main] for unit in ("tensor", "fp32", "fp64"))
        check.expect(30 < share <= 100, f"{marker} reaches {share:.0f}% of the peak")
        check.note(f"{marker}: {found['flops_per_second'][main] / 1e12:.0f} TFLOP/s, {share:.0f}%")


def passes(check: Check) -> None:
    """These two cannot be measured together."""
    request = ["--counters", "lts__t_sectors_lookup_hit.sum,lts__t_sectors_lookup_miss.sum"]
    trace = _saxpy(check, 4, *request)
    trace.expect_complete()
    rows = sorted(trace.rows("counters", "dispatch_id", "pass", "value"))
    check.equal("passes", [number for _, number, _ in rows], [0, 1, 0, 1])
    check.expect(all(value for *_, value in rows), f"a pass has no value: {rows}")


def samples(check: Check) -> None:
    request = f"{BYTES_READ},activity,sensors"
    trace = _saxpy(check, 5000, "--sample-counters", request, "--sample-rate", "10000")
    trace.expect_complete()
    series = defaultdict(list)
    for counter, time, value in sorted(trace.rows("samples", "counter", "time_ns", "value")):
        if value is not None:
            series[counter].append((time, value))
    check.note(", ".join(f"{name} {max(v for _, v in it):.4g}" for name, it in series.items()))

    read = series[BYTES_READ]
    gaps = [later - earlier for (earlier, _), (later, _) in pairwise(read)]
    _near(check, "longest interval in ns", max(gaps), 100_000, 0.05)
    spans = trace.rows("kernels", "start_ns", "end_ns")
    first, last = min(start for start, _ in spans), max(end for _, end in spans)
    during = sum(value for time, value in read if first <= time <= last + 100_000)
    _near(check, "bytes read while the kernels ran", during, 5000 * SAXPY_BYTES_READ, 0.02)
    for sensor, least, most in [("power", 20, 2000), ("sm_clock", 1e8, 4e9)]:
        readings = [value for _, value in series[sensor]]
        check.expect(readings and all(least < it < most for it in readings), f"odd {sensor}")
    check.expect(series["memory_used"][-1][1] >= SAXPY_BYTES_READ, "too little memory is used")


def counter_refusals(check: Check) -> None:
    listing = check.run([WAVETAP, "counters", "list", "dram__bytes_read"]).stdout
    check.expect("dram__bytes_read.sum" in listing, "the GPU's counters are not listed")
    wrong = check.start([*Trace(check).recorder("--counters", "dram__bytes_raed.sum"), "true"])
    check.equal("status for an unknown counter", wrong.wait(), 2)
    check.expect(BYTES_READ in wrong.stderr, f"no near name in {wrong.stderr}")

    # The sampler has the hardware first, so the kernels are only timed.
    busy = _saxpy(check, 10, "--counters", "warps", "--sample-counters", "activity")
    busy.launches("kernels")
    check.equal("values", busy.count("counters"), 0)
    check.equal("verdict", busy.verdict(), INCOMPLETE)
    reasons = set(busy.column("losses", "reason"))
    check.expect(len(reasons) == 1 and "in use" in min(reasons), f"the reasons are {reasons}")


def per_sm(check: Check) -> None:
    """wavetap has no values for each SM, since CUPTI's are false. This tells when that changes."""
    totals = check.run([check.programs / "per_sm"]).stdout.split()
    if len(set(totals)) == 1:
        raise Skip(f"CUPTI gives one SM's value for all {len(totals)}, so wavetap offers none")
    check.failures.append(f"CUPTI has values for each SM, and wavetap lacks them: {totals[:4]}")


def bench_counting(check: Check) -> None:
    """One after the other, since both need the counters. Their times are set by the driver."""
    check.timeout_s = 60
    metrics = ",".join([INSTRUCTIONS, WARPS, BYTES_READ, DURATION])
    trace, log, saxpy = Trace(check), check.new_path(".csv"), check.programs / "saxpy"
    ncu: Command = ["ncu", "--clock-control", "none", "--metrics", metrics, "--csv"]
    ncu = [*ncu, "--print-units", "base", "--log-file", log]
    # A step of ours is two whole batches. Neither side's first step counts: it has the set-up.
    our_steps = _steps(check, [*trace.recorder("--counters", metrics), saxpy, "512"], 4)
    their_steps = _steps(check, [*ncu, saxpy, "30"], 4)
    our_ms = statistics.median(our_steps[1:]) * 1000 / 512
    their_ms = statistics.median(their_steps[1:]) * 1000 / 30
    check.note(f"{our_ms:.2f} ms a kernel, {their_ms:.1f} under Nsight Compute")
    check.note(f"set-up {our_steps[0] - our_steps[-1]:.2f} s")
    check.at_most("share of Nsight Compute's time", our_ms / their_ms, 1 / 15)

    trace.expect_complete()
    ours = {name: list(by.values()) for name, by in values(trace).items()}
    theirs = _nsight_values(log)
    check.equal("kernels with values", len(ours[WARPS]), 4 * 512)
    for name in (INSTRUCTIONS, WARPS):
        check.equal(name, set(ours[name]), set(theirs[name]))
    wanted = statistics.median(theirs[BYTES_READ])
    for extreme in (min, max):
        _near(check, BYTES_READ, extreme(ours[BYTES_READ]), wanted, 0.02)
    for name in ours:
        medians = (statistics.median(side[name]) for side in (ours, theirs))
        check.note("{}: {:.0f}, Nsight Compute {:.0f}".format(name, *medians))


def _nsight_values(log: Path) -> dict[str, list[float]]:
    found = defaultdict(list)
    for row in csv.DictReader(line for line in log.read_text().splitlines() if line[:1] == '"'):
        found[row["Metric Name"]].append(float(row["Metric Value"].replace(",", "")))
    return found


def bench_sampling(check: Check) -> None:
    """A device has one sampler, which would also weigh on the others' turns. So every process
    records during its own turns only."""
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S
    sampling = ["--sample-counters", "activity", "--sample-rate", "10000"]
    traces, runners = [], []
    for contender, options in [("traced", []), ("sampled", sampling)] * 3:
        traces.append(trace := Trace(check))
        server = check.serve([*trace.recorder("--start-paused", *options), *toolkit.TRAINING])
        runners.append(Runner(contender, server, turn=partial(_recording, check, trace)))
    lasted = take_turns(check, runners, SAMPLING)

    for runner in lasted:
        runner.server.dismiss()
    for runner, trace in zip(runners, traces, strict=True):
        runner.server.process.succeed()
        trace.expect_complete()
        taken = trace.column("samples", "counter").count("sm_active")
        due = 10_000 * sum(runner.seconds) * SAMPLING.timed_steps * (runner.contender == "sampled")
        check.expect(taken >= due, f"{taken} samples cannot cover the {due:.0f} that were timed")
        step_ms = statistics.median(runner.seconds) * 1000
        check.note(f"{runner.contender}: {step_ms:.1f} ms a step, {taken} samples")
    if added := ratio(lasted, "sampled", "traced"):
        check.note(f"sampled / traced: {added}")
        check.at_most("sampled / traced", added.median, 1.03)


@contextmanager
def _recording(check: Check, trace: Trace) -> Iterator[None]:
    check.run([WAVETAP, "start", trace.path])
    yield
    check.run([WAVETAP, "stop", trace.path])
