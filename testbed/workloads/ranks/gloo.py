"""One rank of a PyTorch job on CPUs. Rank 1 is late for each all-reduce."""

import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
values = torch.ones(1000)
for _ in range(10):
    with torch.profiler.record_function("step"):
        time.sleep(0.1 if dist.get_rank() == 1 else 0)
        dist.all_reduce(values)
dist.destroy_process_group()
