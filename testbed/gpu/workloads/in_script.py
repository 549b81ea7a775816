"""Uses CUDA, then records two stretches of itself into the traces that its arguments name."""

import sys

import torch
import wavetap

numbers = torch.zeros(1 << 20, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    numbers.cos_()
for times, path in enumerate(sys.argv[1:], 1):
    for _ in range(50):
        numbers.neg_()
    # Nothing waits for the GPU: the end of the block must.
    with wavetap.record(path), wavetap.external_id(times), wavetap.range("block"):
        for _ in range(1000 * times):
            numbers.sin_()
        graph.replay()
    assert wavetap.open(path).verdict(), wavetap.open(path).verdict()
numbers.neg_()
torch.cuda.synchronize()
