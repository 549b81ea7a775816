"""`python -m wavetap` is the `wavetap` command, for when that is not on the path."""

import os
import signal
import sys

from ._command import executable

# Python ignores these, and the recorded program would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(executable(), ["wavetap", *sys.argv[1:]])
