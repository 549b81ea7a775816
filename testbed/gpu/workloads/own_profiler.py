"""Runs torch.profiler twice between stretches without it, and prints what it saw as JSON."""

import json
import sys
from collections import Counter
from pathlib import Path

import torch

ACTIVITIES = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]


def work(marker: str, values: torch.Tensor) -> None:
    torch.cuda.nvtx.range_push(marker)
    for _ in range(200):
        values.add_(1).relu_()
    torch.cuda.nvtx.range_pop()
    torch.cuda.synchronize()


def profiled(marker: str, values: torch.Tensor, export: Path) -> dict[str, object]:
    with torch.profiler.profile(activities=ACTIVITIES) as profiler:
        work(marker, values)
    profiler.export_chrome_trace(str(export))
    events = json.loads(export.read_text())["traceEvents"]
    kernels = [event for event in events if event.get("cat") == "kernel"]
    calls = {
        event["args"]["correlation"]: event["ts"]
        for event in events
        if event.get("cat") in ("cuda_runtime", "cuda_driver") and "Launch" in event["name"]
    }
    lags_us = [it["ts"] - calls.get(it["args"]["correlation"], float("-inf")) for it in kernels]
    return {
        "kernels": Counter(kernel["name"] for kernel in kernels),
        "soon after their call": sum(-1e3 < lag < 5e6 for lag in lags_us),
    }


def main() -> None:
    export, values = Path(sys.argv[1]), torch.zeros(1024, device="cuda")
    work("before", values)
    first = profiled("first", values, export)
    work("between", values)
    second = profiled("second", values, export)
    work("after", values)
    print(json.dumps([first, second]))


if __name__ == "__main__":
    main()
