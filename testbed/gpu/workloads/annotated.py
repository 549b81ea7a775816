"""Trains inside record_function ranges, replays a graph, and runs out of memory."""

import contextlib
import gc

import torch
from torch.profiler import record_function


def train(model: torch.nn.Module, inputs: torch.Tensor) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        with record_function("step"):
            optimizer.zero_grad()
            with record_function("forward"):
                loss = model(inputs).square().mean()
            with record_function("backward"):
                loss.backward()
            optimizer.step()


def layer(inputs: torch.Tensor) -> torch.Tensor:
    with record_function("sine"):
        hidden = torch.sin(inputs)
    with record_function("cosine"):
        return torch.cos(hidden)


def main() -> None:
    layers = [torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 256)]
    inputs = torch.randn(64, 256).cuda()
    train(torch.nn.Sequential(*layers).cuda(), inputs)

    layer(inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        layer(inputs)
    with record_function("replay"):
        for _ in range(4):
            graph.replay()
    torch.cuda.synchronize()

    with record_function("too much"), contextlib.suppress(torch.OutOfMemoryError):
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
    gc.collect()


if __name__ == "__main__":
    main()
