"""The Python package, which the kit carries as `pip install --target` would lay it out."""

import sys

from . import toolkit
from .check import KIT, Check
from .recording import Trace


def in_script(check: Check) -> None:
    check.timeout_s = toolkit.TRAINING_TIMEOUT_S
    check.environment["PYTHONPATH"] = str(KIT)
    traces = [Trace(check), Trace(check)]
    check.run([sys.executable, KIT / "workloads/in_script.py", *(it.path for it in traces)])
    for times, trace in enumerate(traces, 1):
        trace.expect_complete()
        kernels = trace.launches("kernels", "name", "marker", "external_id", "device")
        found = (
            (call, "sin_kernel" in name, "cos_kernel" in name, *origin, device is not None)
            for call, name, *origin, device in kernels
        )
        wanted = {
            ("cudaLaunchKernel", True, False, "block", times, True): 1000 * times,
            ("cudaGraphLaunch", False, True, "block", times, True): 1,
        }
        check.counts(f"kernels of block {times}", found, wanted)
