"""Asks PyTorch's NCCL for collectives in a world of one rank, and prints NCCL's version."""

import torch
import torch.distributed as dist

torch.cuda.set_device(0)
dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
values = torch.ones(1000, device="cuda")
for _ in range(20):
    dist.all_reduce(values)
dist.all_gather_into_tensor(torch.empty(500, device="cuda"), values[:500])
# No reduce-scatter: for a lone rank PyTorch copies, and does not call NCCL.
dist.broadcast(values[:100], 0)
dist.all_reduce(values[:10], group=dist.new_group([0]))
torch.cuda.synchronize()
dist.destroy_process_group()
print(*torch.cuda.nccl.version())
