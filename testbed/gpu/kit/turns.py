"""Compares contenders on a host whose speed drifts.

All run at once and take short turns in shuffled order, so a ratio within a round is free of the
drift. Each contender has several processes, since placement alone moves one by a few percent.
"""

import random
import statistics
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from .check import Check
from .process import Failure
from .server import Server


@dataclass
class Runner:
    """One process of a contender."""

    contender: str
    server: Server
    seconds: list[float] = field(default_factory=list)  # Per step, in each round.
    turn: Callable[[], AbstractContextManager[None]] = nullcontext  # Around each of its turns.


@dataclass(frozen=True)
class Plan:
    rounds: int
    timed_steps: int  # In a turn.
    untimed_steps: int  # At the start of a turn, while the caches are cold.
    warm_up_steps: int

    @property
    def steps(self) -> int:
        """That each process runs in all."""
        return self.warm_up_steps + self.rounds * (self.untimed_steps + self.timed_steps)


@dataclass(frozen=True)
class Ratio:
    low: float
    median: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.3f} ({self.low:.3f}-{self.high:.3f})"


def take_turns(check: Check, runners: list[Runner], plan: Plan) -> list[Runner]:
    """Gives the runners that lasted. One that fails is reported, and the others go on."""
    running = list(runners)

    def reply(runner: Runner) -> list[float]:
        try:
            return runner.server.reply()
        except Failure as failure:
            check.failures.append(f"{runner.contender}: {failure}")
            runner.server.process.end()
            running.remove(runner)
            return []

    for runner in runners:
        runner.server.request(plan.warm_up_steps)
    for runner in runners:
        reply(runner)

    shuffler = random.Random(0)
    for _ in range(plan.rounds):
        for runner in shuffler.sample(running, len(running)):
            with runner.turn():
                runner.server.request(plan.untimed_steps + plan.timed_steps)
                seconds = reply(runner)
            if seconds:
                runner.seconds.append(statistics.mean(seconds[plan.untimed_steps :]))
    return running


def ratio(runners: list[Runner], contender: str, reference: str) -> Ratio | None:
    """The quartiles over the rounds, or None if either side has no process left."""
    above, below = _per_round(runners, contender), _per_round(runners, reference)
    if not above or not below:
        return None
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    return Ratio(*statistics.quantiles(ratios, n=4, method="inclusive"))


def added(runners: list[Runner], contender: str, peer: str, base: str) -> Ratio | None:
    """What `contender` adds to `base`, as a share of what `peer` adds."""
    rounds = zip(*(_per_round(runners, name) for name in (contender, peer, base)), strict=False)
    shares = [(ours - bare) / (theirs - bare) for ours, theirs, bare in rounds]
    return Ratio(*statistics.quantiles(shares, n=4, method="inclusive")) if shares else None


def _per_round(runners: list[Runner], contender: str) -> list[float]:
    processes = [runner.seconds for runner in runners if runner.contender == contender]
    return [statistics.median(seconds) for seconds in zip(*processes, strict=True)]
