"""Times `wavetap.range` and one peer in turns. Prints how many ranges each made, and for each way
of using them the quartiles of the peer's time, of ours and of their ratio, in nanoseconds."""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

ROUNDS, BATCH = 41, 5000


def as_context(annotate: Any) -> Callable[[], None]:
    def batch() -> None:
        for _ in range(BATCH):
            with annotate("a step of the model"):
                pass

    return batch


def as_decorator(annotate: Any) -> Callable[[], None]:
    step = annotate("a step of the model")(lambda: None)

    def batch() -> None:
        for _ in range(BATCH):
            step()

    return batch


def mean_ns(batch: Callable[[], None]) -> float:
    start = time.thread_time_ns()
    batch()
    return (time.thread_time_ns() - start) / BATCH


def main() -> None:
    module, _, name = sys.argv[1].rpartition(".")
    peer = getattr(importlib.import_module(module), name)
    ours = importlib.import_module("wavetap").range
    ways = {}
    for way in (as_context, as_decorator):
        batches = way(peer), way(ours)
        rounds = [[mean_ns(batch) for batch in batches] for _ in range(ROUNDS)]
        columns = [*zip(*rounds, strict=True), [mine / theirs for theirs, mine in rounds]]
        ways[way.__name__.replace("_", " ")] = [statistics.quantiles(it) for it in columns]
    print(json.dumps([2 * ROUNDS * BATCH, ways]))


main()
