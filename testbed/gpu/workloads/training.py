"""Trains a small transformer eagerly, about 400 kernels a step, so that launches set the pace."""

import argparse
import json
import os
import time
from collections.abc import Callable
from pathlib import Path

import torch


def make_step(as_graph: bool = False) -> Callable[[], None]:
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(256, nhead=4, dim_feedforward=1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, num_layers=6).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), capturable=as_graph)
    inputs, targets = torch.randn(2, 8, 128, 256).cuda()

    def train() -> None:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()

    launch = captured(train) if as_graph else train

    def step() -> None:
        launch()
        torch.cuda.synchronize()

    return step


def captured(train: Callable[[], None]) -> Callable[[], None]:
    """What replays `train` as a CUDA graph. Libraries set themselves up in the steps before."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            train()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        train()

    # A graph has only the addresses of its tensors, which `train` keeps alive.
    def replay(_keep: object = train) -> None:
        graph.replay()

    return replay


def serve(channel: str, step: Callable[[], None]) -> None:
    """The workload's side of the protocol in kit/server.py."""
    with open(f"{channel}.requests") as requests, open(f"{channel}.replies", "w") as replies:
        print(os.getpid(), file=replies, flush=True)
        while steps := int(requests.readline() or 0):
            seconds = []
            for _ in range(steps):
                start = time.perf_counter()
                step()
                seconds.append(time.perf_counter() - start)
            print(*seconds, file=replies, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--torch-profiler",
        type=Path,
        metavar="FILE",
        help="run under torch.profiler, and write its kernels' names in order as JSON",
    )
    parser.add_argument("--proton", type=Path, metavar="FILE", help="run under Triton's Proton")
    parser.add_argument("--cpu-activity", action="store_true", help="profile operators too")
    parser.add_argument("--graph", action="store_true", help="replay the step as a CUDA graph")
    parser.add_argument("channel")
    arguments = parser.parse_args()
    if arguments.proton is not None:
        from triton import profiler as proton

        step = make_step()
        proton.start(str(arguments.proton.with_suffix("")))
        serve(arguments.channel, step)
        proton.finalize()
        return
    if arguments.torch_profiler is None:
        serve(arguments.channel, make_step(arguments.graph))
        return

    activities = [torch.profiler.ProfilerActivity.CUDA]
    if arguments.cpu_activity:
        activities.append(torch.profiler.ProfilerActivity.CPU)
    with torch.profiler.profile(activities=activities) as profiler:
        serve(arguments.channel, make_step())
    export = arguments.torch_profiler.with_suffix(".chrome.json")
    profiler.export_chrome_trace(str(export))
    events = json.loads(export.read_text())["traceEvents"]
    kernels = sorted((e["ts"], e["name"]) for e in events if e.get("cat") == "kernel")
    arguments.torch_profiler.write_text(json.dumps([name for _, name in kernels]))


if __name__ == "__main__":
    main()
