"""Prints, as JSON, what Holistic Trace Analysis makes of each of PyTorch's traces that is named:
the microseconds of compute, of other work and of idle time."""

import json
import os
import sys
from pathlib import Path

# Else it rounds each kernel's start up and its end down to a microsecond.
os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"


def breakdown(file: Path) -> list[float]:
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_files={0: file.name}, trace_dir=str(file.parent))
    row = analysis.get_temporal_breakdown(visualize=False).iloc[0]
    return [float(row[f"{part}_time(us)"]) for part in ("compute", "non_compute", "idle")]


if __name__ == "__main__":
    print(json.dumps([breakdown(Path(name)) for name in sys.argv[1:]]))
