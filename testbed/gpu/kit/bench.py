"""What recording costs, beside the floor and the peers."""

import contextlib
import json
import statistics
import time
from pathlib import Path

from . import toolkit
from .check import Check
from .process import POLL_S, Command, Failure
from .recording import Trace
from .server import Server
from .turns import Plan, Runner, added, ratio, take_turns

STORM = Plan(rounds=21, timed_steps=1, untimed_steps=0, warm_up_steps=1)
TRAINING = Plan(rounds=25, timed_steps=4, untimed_steps=1, warm_up_steps=5)

OVER_FLOOR_LIMIT = 1.02
FOOTPRINT_STEPS = 300

WINDOW = Plan(rounds=4, timed_steps=4, untimed_steps=1, warm_up_steps=1)
WINDOW_PROCESSES = 5
WINDOW_DELAY_S = 35


def bench_storm(check: Check) -> None:
    check.timeout_s = 30
    _, kernels = _race(check, [check.programs / "storm"], STORM, [])
    check.equal("kernels per trace", set(kernels), {STORM.steps * toolkit.STORM_STEP_KERNELS})


def bench_training(check: Check) -> None:
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S
    files = [check.new_path(".json") for _ in range(2)]
    peers = [
        Runner("torch.profiler", check.serve([*toolkit.TRAINING, "--torch-profiler", file]))
        for file in files
    ]
    trees = [check.new_path(".hatchet") for _ in range(3)]
    peers += [Runner("Proton", check.serve([*toolkit.TRAINING, "--proton", it])) for it in trees]
    runners, kernels = _race(check, toolkit.TRAINING, TRAINING, peers)
    for peer in ("nsys", "torch.profiler"):
        if share := added(runners, "wavetap", peer, "untraced"):
            check.note(f"of what {peer} adds, wavetap adds {share}")
            check.note(f"  and the floor {added(runners, 'floor', peer, 'untraced')}")
            check.at_most(f"wavetap's share of what {peer} adds", share.median, 0.5)
    for peer in ("Proton", "nsys", "torch.profiler"):
        against = ratio(runners, "wavetap", peer)
        check.note(f"wavetap / {peer}: {against}")
        check.expect(against and against.median < 1, f"wavetap did not beat {peer}")
    theirs = {len(json.loads(file.read_text())) for file in files}
    check.equal("kernels per trace, against torch.profiler's", set(kernels), theirs)
    for tree in trees:
        check.expect("gemm" in tree.read_text(), "Proton saw no kernels")


def bench_window(check: Check) -> None:
    """The race begins after the first window, so that CUPTI's hooks have been on, and goes on past
    the second. Windows are rare, so it compares the sums of all rounds and not their median."""
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S
    traces = [Trace(check) for _ in range(WINDOW_PROCESSES)]
    options = ["--delay", f"{WINDOW_DELAY_S}s", "--window", "1s/60s"]
    first_ends = time.monotonic() + WINDOW_DELAY_S + 2
    runners = []
    for trace in traces:
        runners.append(
            Runner("window", check.serve([*trace.recorder(*options), *toolkit.TRAINING]))
        )
        runners.append(Runner("untraced", check.serve(toolkit.TRAINING)))
        runners.append(Runner("untraced again", check.serve(toolkit.TRAINING)))
        runners.append(Runner("paused floor", _on_floor(check, toolkit.TRAINING, FLOOR_PAUSED="1")))
    while time.monotonic() < first_ends:
        for runner in runners:
            runner.server.run(1)
    while time.monotonic() < first_ends + 60:
        runners = take_turns(check, runners, WINDOW)

    def total_s(contender: str) -> float:
        return sum(sum(runner.seconds) for runner in runners if runner.contender == contender)

    for contender in ("untraced again", "paused floor", "window"):
        overall = total_s(contender) / total_s("untraced")
        by_round = ratio(runners, contender, "untraced")
        check.note(f"{contender} / untraced: {overall:.3f} in all, by round {by_round}")
    check.at_most("window / untraced", overall, 1.02)
    _finish(check, runners)
    for trace in traces:
        trace.expect_complete()
        check.equal("windows", trace.count("recording_spans"), 2)
        check.expect(trace.launches("kernels"), "the windows have no kernels")


def _race(
    check: Check, workload: Command, plan: Plan, peers: list[Runner]
) -> tuple[list[Runner], list[int]]:
    """Gives the runners that lasted, and the number of kernels in each of wavetap's traces."""
    traces = [Trace(check) for _ in range(3)]
    runners = [Runner("untraced", check.serve(workload)) for _ in range(2)]
    for trace in traces:
        runners.append(Runner("floor", _on_floor(check, workload)))
        runners.append(Runner("wavetap", check.serve([*trace.recorder(), *workload])))
        # How far the two floors differ is what this method can resolve.
        runners.append(Runner("floor again", _on_floor(check, workload)))
    runners = take_turns(check, [*runners, *_under_nsys(check, workload), *peers], plan)

    check.data["seconds"] = [(runner.contender, runner.seconds) for runner in runners]
    check.note("times untraced as median (quartiles), then each process's ms a step")
    for contender in dict.fromkeys(runner.contender for runner in runners):
        steps = [statistics.median(one.seconds) for one in runners if one.contender == contender]
        each = " ".join(f"{seconds * 1000:.1f}" for seconds in steps)
        check.note(f"{contender}: {ratio(runners, contender, 'untraced')}, {each}")
    check.note(f"floor again / floor: {ratio(runners, 'floor again', 'floor')}")
    if over_floor := ratio(runners, "wavetap", "floor"):
        check.note(f"wavetap / floor: {over_floor}")
        check.at_most("wavetap / floor", over_floor.median, OVER_FLOOR_LIMIT)

    _finish(check, runners)
    for trace in traces:
        trace.expect_complete()
    return runners, [trace.count("kernels") for trace in traces]


def _on_floor(check: Check, workload: Command, **environment: str) -> Server:
    return check.serve(workload, CUDA_INJECTION64_PATH=str(toolkit.floor(check)), **environment)


def _under_nsys(check: Check, workload: Command) -> list[Runner]:
    try:
        nsys: Command = [toolkit.nsys(), "profile", "-t", "cuda", "-s", "none", "-o"]
    except Failure as failure:
        check.failures.append(str(failure))
        return []
    return [Runner("nsys", check.serve([*nsys, check.new_path(), *workload])) for _ in range(2)]


def _finish(check: Check, runners: list[Runner]) -> None:
    """Ends the runners, and makes sure that no profiler among them sat idle."""
    for runner in runners:
        if runner.contender == "nsys":
            check.expect("Injection" in runner.server.libraries(), "nsys was not in its program")
        runner.server.dismiss()
    for runner in runners:
        process = runner.server.process
        if runner.contender == "nsys":
            # Its report is not needed, and the nsys inside Nsight Compute fails to make one.
            process.timeout_s = 5
            with contextlib.suppress(Failure):
                process.wait()
        elif status := process.wait():
            check.failures.append(str(process.failure(f"exited with {status}")))
        if runner.contender.startswith("floor"):
            check.expect("floor: saw calls" in process.stderr, "a floor traced nothing")
        if runner.contender == "paused floor":
            check.equal("pauses of a floor", process.stderr.count("floor: paused"), 1)


def bench_footprint(check: Check) -> None:
    """The programs start up together. Each then trains alone and exits at once, so the collector
    gets no pause in which to catch up."""
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S
    floor = _on_floor(check, toolkit.TRAINING)
    traces = [Trace(check) for _ in range(2)]
    servers = [check.serve([*trace.recorder(), *toolkit.TRAINING]) for trace in traces]
    for server in (floor, *servers):
        server.wait_until_ready()

    _, floor_mb = _train_to_exit(floor)
    _finish(check, [Runner("floor", floor)])
    for server, trace in zip(servers, traces, strict=True):
        exited, peak_mb = _train_to_exit(server)
        # The summary is the last thing that `record` does.
        server.process.succeed()
        summary_s = time.monotonic() - exited
        trace.expect_complete()
        records, size = trace.count(), trace.size()
        check.note(
            f"summary {summary_s:.3f} s after the exit; {size / records:.2f} bytes for each of "
            f"{records} records; peak {peak_mb:.0f} MB, {peak_mb - floor_mb:+.1f} on the floor"
        )
        check.expect(trace.count("kernels") > FOOTPRINT_STEPS, "the trace has hardly any kernels")
        check.at_most("seconds to the summary", summary_s, 0.5)
        check.at_most("bytes a record", size / records, 12)
        check.at_most("MB above the floor", peak_mb - floor_mb, 64)


def _train_to_exit(server: Server) -> tuple[float, float]:
    """Gives the monotonic time of the program's exit, and its peak resident memory in MB."""
    status_file = Path(f"/proc/{server.wait_until_ready()}/status")
    server.request(FOOTPRINT_STEPS)
    server.dismiss()
    server.reply()

    peak_mb = float("nan")
    deadline = time.monotonic() + server.process.timeout_s
    while time.monotonic() < deadline:
        try:
            lines = status_file.read_text().splitlines()
        except (FileNotFoundError, ProcessLookupError):
            return time.monotonic(), peak_mb
        status = {key: values for key, *values in map(str.split, lines)}
        if "VmHWM:" in status:
            peak_mb = int(status["VmHWM:"][0]) * 1024 / 1e6
        # The main thread is a zombie already while the last of the others releases the GPU.
        if status["State:"][0] == "Z" and int(status["Threads:"][0]) <= 1:
            return time.monotonic(), peak_mb
        time.sleep(POLL_S)
    raise server.process.failure("did not exit")
