"""The training loop of docs/tutorial.md. With `--graph`, it follows the report's top finding."""

import sys

import torch
import wavetap

uses_graph = "--graph" in sys.argv
layer = torch.nn.TransformerEncoderLayer(256, nhead=4, dim_feedforward=1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, num_layers=6).cuda()
optimizer = torch.optim.AdamW(model.parameters(), capturable=uses_graph)
inputs, targets = torch.randn(2, 8, 128, 256).cuda()


def train() -> None:
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(inputs), targets).backward()
    optimizer.step()


step = train
if uses_graph:
    with torch.cuda.stream(torch.cuda.Stream()):
        train()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        train()
    step = graph.replay

for _ in range(100):
    with wavetap.range("step"):
        step()
        torch.cuda.synchronize()
