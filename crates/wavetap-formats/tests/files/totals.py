"""Compares traces with the files that they were imported from: totals.py FILE TRACE FILE TRACE…

The files are read with Python's own parsers, and the traces with PyArrow. A total is the number of
events of one table and name, with the sums of their starts, durations and sizes.
"""

import csv
import gzip
import json
import math
import sqlite3
import sys
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet


class Totals(defaultdict):
    def __init__(self):
        super().__init__(lambda: [0, 0, 0, 0])

    def add(self, table, name, start=None, end=None, amount=None):
        start, end = int(start or 0), int(end or 0)
        for place, value in enumerate([1, start, end and end - start, amount or 0]):
            self[table, name][place] += value


def of_csv(path, totals):
    dispatches = set()
    for row in csv.DictReader(path.open(newline="")):
        row = {key.lower(): value for key, value in row.items()}
        span = row.get("start_timestamp"), row.get("end_timestamp")
        if "counter_name" in row:
            totals.add("counters", row["counter_name"], amount=float(row["counter_value"]))
            dispatches.add((row.get("process_id"), row["dispatch_id"], row["kernel_name"], span))
        elif "kernel_name" in row:
            totals.add("kernels", row["kernel_name"], *span)
        elif "function" in row:
            table = "markers" if row["domain"].startswith("MARKER_CORE") else "api_calls"
            totals.add(table, row["function"], *span)
        elif "direction" in row:
            totals.add("copies", None, *span)
        elif "allocation_size" in row:
            totals.add("allocations", None, *span, int(row["allocation_size"]))
        elif "sample_timestamp" in row:
            totals.add("pc_samples", row["instruction"], row["sample_timestamp"])
        else:
            totals.add("devices", row["product_name"], amount=int(row["cu_count"]))
    for _, _, name, span in dispatches:
        totals.add("kernels", name, *span)


def of_pytorch(document, totals):
    tables = {
        "kernel": "kernels",
        "cuda_runtime": "api_calls",
        "cuda_driver": "api_calls",
        "cpu_op": "markers",
        "user_annotation": "markers",
    }
    for event in document["traceEvents"]:
        start = document["baseTimeNanoseconds"] + round(event.get("ts", 0) * 1000)
        span = start, start + round(event.get("dur", 0) * 1000)
        if event.get("cat") in tables:
            totals.add(tables[event["cat"]], event["name"].removesuffix(".kd"), *span)
        elif event.get("cat") in ("gpu_memcpy", "gpu_memset"):
            totals.add("copies", None, *span, event["args"].get("bytes"))
        elif event["name"] == "[memory]":
            totals.add("allocations", None, start, None, abs(event["args"]["Bytes"]))
    for device in document["deviceProperties"]:
        totals.add("devices", device["name"], amount=device["numSms"])


def of_rocprofv3(document, totals):
    for process in document["rocprofiler-sdk-tool"]:
        records = dict(process["buffer_records"])
        for record in records.pop("kernel_dispatch"):
            symbol = process["kernel_symbols"][record["dispatch_info"]["kernel_id"]]
            span = record["start_timestamp"], record["end_timestamp"]
            totals.add("kernels", symbol["formatted_kernel_name"], *span)
        for sample in records.pop("pc_sample_stochastic"):
            instruction = process["strings"]["pc_sample_instructions"][sample["inst_index"]]
            totals.add("pc_samples", instruction, sample["record"]["timestamp"])
        assert not any(records.values()), "records that this script does not know"
        for agent in process["agents"]:
            totals.add("devices", agent["product_name"], amount=agent["cu_count"])


def of_rocpd(path, totals):
    rows = sqlite3.connect(f"file:{path}?immutable=1", uri=True).execute
    for category, name, *span in rows("select category, name, start, end from regions"):
        is_marker = category in ("host", "rocm_marker_api")
        totals.add("markers" if is_marker else "api_calls", name, *span)
    for name, *span in rows("select name, start, end from kernels"):
        totals.add("kernels", name.removesuffix(" [clone .kd]"), *span)
    for row in rows("select start, end, size from rocpd_memory_copy"):
        totals.add("copies", None, *row)
    for row in rows("select start, end, size from rocpd_memory_allocate"):
        totals.add("allocations", None, *row)
    times = dict(rows("select event_id, timestamp from rocpd_sample"))
    names = dict(rows("select id, name from rocpd_info_pmc"))
    for event, counter, value in rows("select event_id, pmc_id, value from rocpd_pmc_event"):
        totals.add("samples", names[counter], times[event], None, value)
    for name, about in rows("select product_name, extdata from rocpd_info_agent"):
        totals.add("devices", name, amount=json.loads(about or "{}").get("cu_count"))


def of_file(path):
    totals = Totals()
    if path.suffix == ".csv":
        of_csv(path, totals)
    elif path.suffix == ".db":
        of_rocpd(path, totals)
    else:
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        document = json.loads(text, parse_float=Decimal)
        (of_pytorch if "traceEvents" in document else of_rocprofv3)(document, totals)
    return totals


def of_trace(path, expected):
    def rows(table):
        for part in (path / table).iterdir():
            yield from pyarrow.parquet.ParquetFile(part).read(use_threads=False).to_pylist()

    totals = Totals()
    for table in ("kernels", "api_calls", "markers"):
        for row in rows(table):
            name = row["symbol"] if (table, row.get("symbol")) in expected else row["name"]
            totals.add(table, name, row["start_ns"], row["end_ns"])
    for row in rows("copies"):
        totals.add("copies", None, row["start_ns"], row["end_ns"], row["bytes"])
    for row in rows("allocations"):
        totals.add("allocations", None, row["time_ns"], row["end_ns"], row["bytes"])
    for table in ("counters", "samples"):
        for row in rows(table):
            index = row["position"] and f"[{row['position'].removeprefix('INSTANCE=')}]"
            totals.add(table, row["counter"] + index, row.get("time_ns"), None, row["value"])
    for row in rows("pc_samples"):
        totals.add("pc_samples", row["instruction"], row["time_ns"])
    for row in rows("devices"):
        if row["name"] or row["compute_units"]:
            totals.add("devices", row["name"] or "", amount=row["compute_units"])
    return totals


differences = []
for file, trace in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    expected = of_file(Path(file))
    found = of_trace(Path(trace), expected)
    assert expected, f"{file} has no events"
    for key in expected.keys() | found.keys():
        (*exact, amount), (*got, got_amount) = expected[key], found[key]
        if exact != got or not math.isclose(amount, got_amount, rel_tol=1e-12):
            differences.append(f"{file}: {key}: {expected[key]}, and the trace has {found[key]}")
sys.exit("\n".join(differences) or None)
