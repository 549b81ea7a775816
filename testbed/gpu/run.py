"""Runs wavetap's checks and benchmarks on an NVIDIA GPU. Exits with 1 if any fails."""

import argparse
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kit import (
    bench,
    c_interface,
    changes,
    control,
    counters,
    endings,
    findings,
    harm,
    origins,
    package,
    ranks,
    results,
    toolkit,
    tracing,
)
from kit.check import WAVETAP, Check

Body = Callable[[Check], None]

# These only count, so they can share the machine. The slowest come first.
TOGETHER: list[Body] = [
    harm.own_profiler,
    harm.data_loader,
    ranks.collectives,
    tracing.training,
    origins.stacks,
    package.in_script,
    origins.torch_operators,
    tracing.storm,
    tracing.cupti_12,
    tracing.graph,
    tracing.copies,
    tracing.allocations,
    tracing.launches,
    tracing.api_all,
    tracing.markers,
    origins.marker_paths,
    endings.fork,
    control.start_stop,
    control.capture_range,
    control.per_request,
    control.devices,
    control.demo,
    control.readers,
]
# These race a clock, so they get idle processors.
ALONE: list[Body] = [
    endings.killed,
    endings.no_sync,
    harm.both_killed_idle,
    harm.both_killed_busy,
    harm.still_running,
    control.busy_windows,
]
BENCHMARKS: list[Body] = [
    bench.bench_storm,
    bench.bench_training,
    bench.bench_window,
    bench.bench_footprint,
    origins.bench_origins,
    changes.tutorial,
    changes.diff_alarms,
]
# These need the GPU's counters to themselves.
COUNTERS: list[Body] = [
    counters.counted_launches,
    counters.presets,
    counters.passes,
    counters.samples,
    counters.counter_refusals,
    counters.per_sm,
    c_interface.c_tool,
    counters.counted_training,
    counters.roofline_products,
    findings.findings,
    counters.bench_counting,
    counters.bench_sampling,
]

GROUPS = {
    "checks": [endings.minute, *TOGETHER, *ALONE],
    "quick": [*TOGETHER, *ALONE],
    "harm": [body for body in TOGETHER + ALONE if body.__module__ == harm.__name__],
    "bench": BENCHMARKS,
    "counters": COUNTERS,
}
CHOICES = GROUPS | {body.__name__: [body] for group in GROUPS.values() for body in group}


def run(chosen: set[Body], work: Path, out: Path) -> list[Check]:
    done: list[Check] = []
    lock = threading.Lock()

    def perform(body: Body) -> None:
        check = Check(body.__name__, work)
        check.perform(body)
        # Saved each time, in case the machine is taken away before the end.
        with lock:
            done.append(check)
            results.save(done, out)
            print(results.heading(check), flush=True)

    perform(toolkit.build)
    with ThreadPoolExecutor(max_workers=1) as background:
        # One warp of another process slows the others a little, but changes no count.
        minute = background.map(perform, chosen & {endings.minute})
        with ThreadPoolExecutor(max_workers=4) as pool:
            list(pool.map(perform, filter(chosen.__contains__, TOGETHER)))
        for body in filter(chosen.__contains__, ALONE):
            perform(body)
        list(minute)
    for body in filter(chosen.__contains__, BENCHMARKS + COUNTERS):
        perform(body)
    return done


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(CHOICES)}")
    parser.add_argument("--out", type=Path, required=True, help="the folder for logs and results")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CHOICES):
        parser.error(f"nothing is named {', '.join(unknown)}; choose from {', '.join(CHOICES)}")
    chosen = {body for name in arguments.names or GROUPS for body in CHOICES[name]}

    WAVETAP.chmod(0o755)  # Some ways of copying the kit drop the mode.
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="gpu-kit-", ignore_cleanup_errors=True) as work:
        checks = run(chosen, Path(work), arguments.out)
        print(f"\n{results.table(checks)}", flush=True)
        results.archive_traces(Path(work), arguments.out)
    return int(any(check.failures for check in checks))


if __name__ == "__main__":
    sys.exit(main())
