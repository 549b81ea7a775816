"""Prints what Holistic Trace Analysis finds in each folder, by rank."""

import json
import sys

from hta.trace_analysis import TraceAnalysis


def describe(folder):
    analysis = TraceAnalysis(trace_dir=folder)
    names = analysis.t.symbol_table.get_sym_table()
    times = analysis.get_temporal_breakdown(visualize=False).set_index("rank")
    analysis.get_cuda_kernel_launch_stats(visualize=False)
    ranks = {}
    for rank, events in analysis.t.traces.items():
        work = [
            [names[event["name"]], event["stream"], names[events.loc[call, "name"]]]
            for event in events[events["stream"] > 0].to_dict("records")
            if (call := event["index_correlation"]) > 0
        ]
        ranks[rank] = {"work": sorted(work), "kernel_time": float(times["kernel_time(us)"][rank])}
    return ranks


print(json.dumps([describe(folder) for folder in sys.argv[1:]]))
