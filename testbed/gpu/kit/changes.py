"""`wavetap diff` on real runs."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

from . import toolkit
from .check import KIT, WAVETAP, Check
from .recording import Trace, record

PAIRS = 100
REGRESSION = 4


def tutorial(check: Check) -> None:
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S
    check.environment["PYTHONPATH"] = str(KIT)
    script = KIT / "workloads/tutorial.py"
    before = record(check, [sys.executable, script])
    after = record(check, [sys.executable, script, "--graph"])
    for words in (
        ("report", before.path),
        ("report", after.path),
        ("diff", before.path, after.path),
    ):
        check.run([WAVETAP, *words])  # For the log.

    report = json.loads(check.run([WAVETAP, "report", before.path, "--format=json"]).stdout)
    check.expect("graph" in report["findings"][0]["next_step"], "the top finding is another")
    diff = json.loads(check.run([WAVETAP, "diff", before.path, after.path, "--format=json"]).stdout)
    check.equal("the step", (diff["times_per"], diff["wall"][0]["status"]), ("step", "faster"))
    check.note(f"a step changed by {diff['wall'][0]['interval_percent']} percent")


def diff_alarms(check: Check) -> None:
    """Starting CUDA takes most of a run, so runs overlap in that, which adds to the noise."""
    check.timeout_s = 60
    lock = check.new_path()

    def run(percent: int) -> Trace:
        return record(check, [check.programs / "paced", str(percent), lock])

    def alarms(_: int) -> tuple[bool, ...]:
        before, *others = run(100), run(100), run(115)
        diffs = ((WAVETAP, "diff", before.path, it.path, "--fail-over=5") for it in others)
        return tuple(check.start(diff).wait() == REGRESSION for diff in diffs)

    with ThreadPoolExecutor(max_workers=3) as pool:
        false, caught = map(sum, zip(*pool.map(alarms, range(PAIRS)), strict=True))
    check.note(f"of {PAIRS} pairs: {false} false alarms, {caught} slow-downs of 15% caught")
    check.at_most("false alarms", false, 2)
    check.at_most("slow-downs missed", PAIRS - caught, 5)
