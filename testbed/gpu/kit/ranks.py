"""Checks what wavetap reads from a real NCCL."""

import json
import sys

from .check import KIT, WAVETAP, Check
from .recording import Trace
from .toolkit import TRAINING_TIMEOUT_S


def collectives(check: Check) -> None:
    check.timeout_s = TRAINING_TIMEOUT_S
    trace = Trace(check)
    script = KIT / "workloads" / "collectives.py"
    loopback = ["env", "NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_RAS_ENABLE=0"]
    printed = check.run([*loopback, *trace.recorder(), sys.executable, script])
    check.note(f"NCCL {printed.stdout.strip()}")
    trace.expect_complete()

    columns = ("time_ns", "communicator", "sequence", "operation", "bytes", "ranks")
    rows = sorted(trace.rows("collectives", *columns))
    expected = [(sequence, "all_reduce", 4000) for sequence in range(1, 21)]
    expected += [(21, "all_gather", 2000), (22, "broadcast", 400)]
    check.equal("collectives", [row[2:5] for row in rows], [*expected, (1, "all_reduce", 40)])
    check.equal("communicators", len({row[1] for row in rows} - {None}), 2)
    check.equal("sizes of the first communicator", {row[5] for row in rows[:-1]}, {1})

    ranges = [row for row in trace.rows("markers", "domain", "name", "end_ns") if row[0] == "NCCL"]
    check.equal("NCCL's ranges without an end", [row for row in ranges if row[2] is None], [])
    report = json.loads(check.run([WAVETAP, "report", "--format", "json", trace.path]).stdout)
    check.equal("collectives in the report", sum(it["count"] for it in report["collectives"]), 23)
