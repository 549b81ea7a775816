"""Profiles kernels of a HIP module with Triton's Proton, and prints what its profile holds.

Triton's own launcher needs a PyTorch that was built for ROCm, so HIP is called directly.
"""

import ctypes
import json
import sys
from pathlib import Path
from typing import Any

from triton import profiler

hip = ctypes.CDLL("libamdhip64.so")


def check(status: int) -> None:
    if status:
        sys.exit(f"HIP gave {status}")


def launch(function: ctypes.c_void_p, times: int) -> None:
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(out := ctypes.c_void_p()))
    check(hip.hipMalloc(ctypes.byref(out), 4))
    for _ in range(times):
        check(hip.hipModuleLaunchKernel(function, 4, 1, 1, 64, 1, 1, 0, None, arguments, None))


def show(node: dict[str, Any], path: str) -> None:
    path += "/" + node["frame"]["name"]
    if not node["children"]:
        print(path, node["metrics"]["count"], node["metrics"]["time (ns)"] > 0)
    for child in node["children"]:
        show(child, path)


def main(module_file: str, profile: str) -> None:
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    check(hip.hipModuleLoad(ctypes.byref(module), module_file.encode()))
    check(hip.hipModuleGetFunction(ctypes.byref(function), module, b"from_module"))
    launch(function, 1)

    profiler.start(profile, backend="rocprofiler")
    with profiler.scope("forward"):
        launch(function, 5)
        with profiler.scope("attention"):
            launch(function, 3)
    profiler.finalize()
    show(json.loads(Path(f"{profile}.hatchet").read_text())[0], "")


main(*sys.argv[1:])
