"""Launches through scenes.c, without the interpreter's lock, from frames of several sorts."""

import ctypes
import sys
import threading
from collections.abc import Iterator

scenes = ctypes.CDLL(sys.argv[1])
scenes.set_up()


def launch(number: int) -> None:
    scenes.launch_number(ctypes.c_size_t(number))


def générateur() -> Iterator[int]:
    launch(1)
    yield 0
    launch(2)


def recurse(depth: int) -> None:
    return recurse(depth - 1) if depth else launch(4)


class Layer:
    def __init__(self) -> None:
        list(générateur())


for _ in range(20):  # The interpreter specialises what it has run often.
    Layer()
thread = threading.Thread(target=launch, args=[3])
thread.start()
thread.join()
recurse(500)
