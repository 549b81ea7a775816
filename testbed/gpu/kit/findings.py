"""Each finding is raised where its fault is planted, and not where that is mended."""

import json
import math
from typing import Any

from . import toolkit
from .check import WAVETAP, Check
from .recording import Trace, record

TIMED_RULES = [
    "launch_bound",
    "synchronisation",
    "host_work",
    "pageable_copies",
    "tiny_copies",
    "allocation_in_loop",
    "small_grid",
]
COUNTERS = "dram_share_of_peak,issue_share_of_peak,sm_imbalance"
COUNTED = [("compute_bound", "arithmetic"), ("imbalance", "uneven"), ("memory_bound", "streaming")]
TRAINING_STEPS = 60


def _report(check: Check, what: str, trace: Trace) -> Any:
    """Expects that the SQL of each finding gives its evidence."""
    report = json.loads(check.run([WAVETAP, "report", trace.path, "--format", "json"]).stdout)
    for finding in report["findings"]:
        query = check.run([WAVETAP, "query", trace.path, finding["sql"], "--format", "json"])
        row = json.loads(query.stdout)[0]
        for name, figure in finding["evidence"].items():
            is_same = math.isclose(row[name], figure, rel_tol=1e-9)
            check.expect(is_same, f"{what}: {name} is {figure}, but {row[name]} by its SQL")
    check.data[what] = check.run([WAVETAP, "report", trace.path, "--top", "5"]).stdout
    return report


def _rules(report: Any) -> list[str]:
    return [finding["rule"] for finding in report["findings"]]


def _training(check: Check) -> None:
    """The two start together, since importing PyTorch is slow, and then take turns."""
    traces = [Trace(check), Trace(check)]
    options: list[list[str]] = [[], ["--graph"]]
    commands = [
        [*it.recorder(), *toolkit.TRAINING, *more] for it, more in zip(traces, options, strict=True)
    ]
    servers = [check.serve(command) for command in commands]
    for server in servers:
        server.wait_until_ready()
    for server in servers:
        server.run(TRAINING_STEPS)
        server.finish()

    eager, graph = _report(check, "eager", traces[0]), _report(check, "graph", traces[1])
    check.equal("the top finding of eager training", _rules(eager)[:1], ["launch_bound"])
    check.expect("launch_bound" not in _rules(graph), f"with a graph: {_rules(graph)}")
    before, after = (report["timelines"][0]["steps"] for report in (eager, graph))
    for what, steps in [("eager", before), ("graph", after)]:
        found = len(steps["list"])
        check.expect(abs(found - TRAINING_STEPS) <= 3, f"{what}: {found} steps")
    check.at_most("a step with a graph, over an eager one", after["p50_ns"] / before["p50_ns"], 0.7)
    check.note(f"a step: {before['p50_ns'] / 1e6:.2f} ms, as a graph {after['p50_ns'] / 1e6:.2f}")


def findings(check: Check) -> None:
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S
    program = check.programs / "faults"
    for rule in TIMED_RULES:
        planted, mended = (
            _rules(_report(check, f"{rule} {state}", record(check, [program, rule, state])))
            for state in ("planted", "mended")
        )
        check.expect(rule in planted, f"{rule} planted: raised {planted}")
        check.equal(f"{rule} mended", mended, [])

    counted = _report(check, "counted", record(check, [program, "counted"], "--counters", COUNTERS))
    check.equal(
        "from counters", sorted((it["rule"], it["subject"]) for it in counted["findings"]), COUNTED
    )
    _training(check)
