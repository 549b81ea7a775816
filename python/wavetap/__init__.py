"""Annotate and record a Python program, and read wavetap's traces.

with wavetap.record("run.wavetap"):
    with wavetap.range("step"):
        train()
wavetap.open("run.wavetap").pandas("kernels")
"""

from ._annotations import external_id, mark, pause, resume
from ._annotations import range as range
from ._command import Error, IncompleteTraceWarning
from ._recording import Recording, record
from ._trace import Trace, Verdict, diff
from ._trace import open as open

# `open` and `range` are left out, so that `from wavetap import *` spares the built-in ones.
__all__ = [
    "Error",
    "IncompleteTraceWarning",
    "Recording",
    "Trace",
    "Verdict",
    "diff",
    "external_id",
    "mark",
    "pause",
    "record",
    "resume",
]
