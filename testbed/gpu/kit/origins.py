"""Where work came from: marker paths, captures, operators and stacks, and what they cost."""

import json
import statistics
import sys

from . import toolkit
from .bench import TRAINING
from .check import KIT, Check
from .process import Command
from .recording import Trace, record
from .turns import Runner, ratio, take_turns

ANNOTATED: Command = [sys.executable, KIT / "workloads/annotated.py"]
TOO_MUCH = 1 << 40


def marker_paths(check: Check) -> None:
    trace = record(check, [check.programs / "origins"])
    wanted = {
        ("direct", "outer\ninner", "inner", None): 2,
        ("from_helper", "outer", None, "inferred"): 3,
        ("attend", "step\nlayer\nattention", "attention", "capture"): 10,
        ("project", "step\nlayer\nmlp", "mlp", "capture"): 5,
    }
    kernels = trace.rows("kernels", "name", "marker_path", "marker", "attribution")
    # The driver may carry out a graph's memset with a kernel of its own.
    ours = {name for name, *_ in wanted}
    check.counts("kernels", (row for row in kernels if row[0] in ours), wanted)
    others = [(path, how) for name, path, _, how in kernels if name not in ours]
    memsets = [*others, *trace.rows("copies", "marker_path", "attribution")]
    check.counts("memsets", memsets, {("step\nlayer", "capture"): 5})

    rows = trace.rows("allocations", "operation", "memory", "bytes", "marker_path", "device")
    refused = [(*row[:4], row[4] is not None) for row in rows if row[0] == "fail"]
    check.equal(
        "failed allocations", refused, [("fail", "device", TOO_MUCH, "step\ntoo much", True)]
    )


def torch_operators(check: Check) -> None:
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S
    trace = record(check, ANNOTATED, "--torch")
    kernels = trace.rows("kernels", "marker_path", "operator", "attribution", "graph")
    check.data["origins"] = sorted({repr(row) for row in kernels})
    in_steps = [row for row in kernels if (row[0] or "").startswith("step")]
    check.expect(all(row[1] for row in in_steps), "a kernel of a step has no operator")

    def within(path: str) -> tuple[set[str], set[str | None]]:
        rows = [row for row in in_steps if row[0] == path]
        return {row[1] for row in rows}, {row[2] for row in rows}

    for path, operator, attribution in [
        ("step\nforward", "aten::addmm", None),
        ("step\nbackward", "aten::mm", "inferred"),
    ]:
        operators, attributions = within(path)
        check.expect(operator in operators, f"{path!r} has only {operators}")
        # The first gradient is filled on the main thread.
        check.equal(f"attribution in {path!r}", attributions - {None}, {attribution} - {None})
    products = {how for path, operator, how, _ in kernels if operator == "aten::mm"}
    check.equal("attribution of the backward pass's products", products, {"inferred"})
    operators, _ = within("step\nOptimizer.step#AdamW.step")
    check.expect(any("_foreach_" in name for name in operators), f"AdamW has only {operators}")

    replayed = {("replay\nsine", "aten::sin", "capture"): 4}
    replayed |= {("replay\ncosine", "aten::cos", "capture"): 4}
    check.counts("the graph's kernels", (row[:3] for row in kernels if row[3]), replayed)

    rows = trace.rows("allocations", "operation", "marker_path", "operator", "bytes")
    refused = {row[1:] for row in rows if row[0] == "fail"}
    check.equal("failed allocations", refused, {("too much", "aten::empty", TOO_MUCH)})
    domains = set(trace.rows("markers", "runtime", "domain"))
    wanted = {("torch", None), ("torch", "operator"), ("python", "gc")}
    check.expect(wanted <= domains, f"the markers are only of {domains}")


def stacks(check: Check) -> None:
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S

    def expect_frames(what: str, found: list[str | None], *wanted: str) -> None:
        check.expect(found, f"there is no row for {what}")
        check.data[what] = found[:1]
        for stack in set(found):
            frames = iter((stack or "").splitlines())
            in_order = all(any(name in frame for frame in frames) for name in wanted)
            check.expect(in_order, f"{what} lacks {wanted}: {stack!r:.1500}")

    trace = record(check, [check.programs / "origins"], "--stacks")
    kernels = trace.rows("kernels", "name", "stack")
    direct = [stack for name, stack in kernels if name == "direct"]
    expect_frames("a launch", direct, "main (", "outer_function", "inner_function")
    captured = [stack for name, stack in kernels if name == "attend"]
    expect_frames("a captured launch", captured, "main (", "capture_layer")
    refused = [
        row[1] for row in trace.rows("allocations", "operation", "stack") if row[0] == "fail"
    ]
    expect_frames("a failed allocation", refused, "main (", "ask_for_too_much")

    trace = record(check, ANNOTATED, "--stacks", "--torch")
    kernels = trace.rows("kernels", "operator", "stack")
    forward = [stack for operator, stack in kernels if operator == "aten::addmm"]
    expect_frames("a forward product", forward, "main (", "train (", "Linear.forward (", "addmm")
    backward = [stack for operator, stack in kernels if operator == "aten::mm"]
    expect_frames("a backward product", backward, "torch::autograd::Engine", "AddmmBackward0")


def bench_origins(check: Check) -> None:
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S
    flags = {"wavetap": [], "--torch": ["--torch"], "--stacks": ["--stacks"]}
    runners, traces, files = [], [], []
    for _ in range(2):
        runners.append(Runner("untraced", check.serve(toolkit.TRAINING)))
        for contender, options in flags.items():
            traces.append((contender, trace := Trace(check)))
            command = [*trace.recorder(*options), *toolkit.TRAINING]
            runners.append(Runner(contender, check.serve(command)))
        files.append(check.new_path(".json"))
        command = [*toolkit.TRAINING, "--torch-profiler", files[-1], "--cpu-activity"]
        runners.append(Runner("torch.profiler", check.serve(command)))
    runners = take_turns(check, runners, TRAINING)

    check.data["seconds"] = [(runner.contender, runner.seconds) for runner in runners]
    check.note("times untraced as median (quartiles), then each process's ms a step")
    for contender in dict.fromkeys(runner.contender for runner in runners):
        steps = [statistics.median(one.seconds) for one in runners if one.contender == contender]
        each = " ".join(f"{seconds * 1000:.1f}" for seconds in steps)
        check.note(f"{contender}: {ratio(runners, contender, 'untraced')}, {each}")
    check.note(f"--stacks / wavetap: {ratio(runners, '--stacks', 'wavetap')}")
    against = ratio(runners, "--torch", "torch.profiler")
    check.note(f"--torch / torch.profiler with CPU and CUDA activity: {against}")
    check.expect(against and against.median < 1, "--torch did not beat torch.profiler")

    for runner in runners:
        runner.server.dismiss()
    for runner in runners:
        runner.server.process.succeed()
    theirs = {len(json.loads(file.read_text())) for file in files}
    for contender, trace in traces:
        trace.expect_complete()
        check.equal(f"kernels under {contender}", {trace.count("kernels")}, theirs)
        if column := {"--torch": "operator", "--stacks": "stack"}.get(contender):
            check.equal(f"kernels without {column}", trace.column("kernels", column).count(None), 0)
            check.note(f"{contender}: {trace.size() / TRAINING.steps / 1000:.1f} kB a step")
