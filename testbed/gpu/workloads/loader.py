"""Feeds the GPU for three epochs from two persistent workers, started as the argument says."""

import sys

import torch


class Samples:
    def __len__(self) -> int:
        return 64

    def __getitem__(self, index: int) -> torch.Tensor:
        torch.cuda.nvtx.range_push("load")
        sample = torch.full((16,), float(index))
        torch.cuda.nvtx.range_pop()
        return sample


def main() -> None:
    total = torch.zeros(8, 16, device="cuda")
    loader = torch.utils.data.DataLoader(
        Samples(),
        batch_size=8,
        num_workers=2,
        persistent_workers=True,
        pin_memory=True,
        multiprocessing_context=sys.argv[1],
    )
    for _ in range(3):
        for batch in loader:
            torch.cuda.nvtx.range_push("step")
            total.add_(batch.cuda(non_blocking=True))
            torch.cuda.nvtx.range_pop()
    print(int(total.sum()))


if __name__ == "__main__":
    main()
