"""Runs PyTorch on the CPU, with operators that launch OpenCL kernels through scenes.c."""

import ctypes
import gc
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.profiler import record_function

scenes = ctypes.CDLL(sys.argv[1])
scenes.set_up()


def launch(tensor: Any, number: int) -> Any:
    scenes.launch_number(ctypes.c_size_t(number))
    return tensor.clone()


library = torch.library.Library("test", "DEF")
library.define("launch(Tensor tensor, int number) -> Tensor")
library.impl("launch", launch, "CPU")


class Layer(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, tensor: Any) -> Any:
        return torch.ops.test.launch(tensor, 1)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        launch(gradient, 2)
        with record_function("hook"):
            return torch.ops.test.launch(gradient, 3)


def on_another_thread(body: Callable[[], object]) -> None:
    thread = threading.Thread(target=body)
    thread.start()
    thread.join()


weights = torch.ones(4, 4, requires_grad=True)
with record_function("step"):
    with record_function("forward"):
        loss = Layer.apply(torch.nn.functional.linear(weights, weights)).sum()
    with record_function("backward"):
        # Where a GPU's autograd thread would run it.
        on_another_thread(loss.backward)
    on_another_thread(lambda: torch.ops.test.launch(weights.detach(), 4))
    gc.collect()

    # Ranges that end out of order, and on another thread.
    first, second = record_function("first").__enter__(), record_function("second").__enter__()
    first.__exit__(None, None, None)
    launch(weights, 5)
    on_another_thread(lambda: second.__exit__(None, None, None))
    torch.ops.test.launch(weights.detach(), 6)

if os.fork() == 0:
    with record_function("in the child"):
        weights.neg()
    os._exit(0)
os.wait()
