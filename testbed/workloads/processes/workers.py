"""workers.py pool|loader METHOD…: workers of each start method, of a pool or a DataLoader."""

import ctypes
import multiprocessing
import sys

PROBE = ctypes.CDLL(None)


def work(name: str) -> int:
    PROBE.roctxRangePushA(name.encode())
    PROBE.roctxRangePop()
    return 1


class Items:
    def __init__(self, name: str) -> None:
        self.name = name

    def __len__(self) -> int:
        return 24

    def __getitem__(self, index: int) -> int:
        return work(self.name)


def load(method: str) -> None:
    from torch.utils.data import DataLoader

    items = Items(method)
    loader = DataLoader(
        items, batch_size=4, num_workers=2, persistent_workers=True, multiprocessing_context=method
    )
    assert sum(int(batch.sum()) for _ in range(3) for batch in loader) == 3 * len(items)


def pool(method: str) -> None:
    # Leaving the block ends the workers with SIGTERM.
    with multiprocessing.get_context(method).Pool(2) as workers:
        assert sum(workers.map(work, [method] * 50)) == 50


if __name__ == "__main__":
    work("parent")
    for method in sys.argv[2:]:
        {"loader": load, "pool": pool}[sys.argv[1]](method)
