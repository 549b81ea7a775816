"""The probe's functions, as members of this module.

Until `connect` finds a probe in the process, they are built-in functions that do nothing of
consequence, which is the cheapest call that Python has. A probe may be of another release than
this package, so the names and meanings of these functions never change.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable

#: The file of the probe, if this package loaded it.
path: str | None = None

push: Callable[[str], object] = id
pop: Callable[[None], object] = id
mark: Callable[[str], object] = id
start: Callable[[str], int] = id
stop: Callable[[int], object] = id
push_external: Callable[[int], object] = id
pop_external: Callable[[None], object] = id
switch: Callable[[bool], object] = id


def connect(library: str | None) -> bool:
    """Takes the functions from this probe, or with `None` from one that is preloaded."""
    global path
    add_functions = getattr(ctypes.PyDLL(library), "wavetap_add_python_functions", None)
    if add_functions is not None:
        path = library
        add_functions(ctypes.py_object(sys.modules[__name__]))
    return add_functions is not None


connect(None)
