"""Records a stretch of the running program."""

from __future__ import annotations

import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

from . import _probe
from ._command import Error, environment, executable, failure

JOINED, BUSY = 0, 1

ALREADY_RECORDED = (
    "this process is already being recorded\n"
    "Use wavetap.pause and wavetap.resume to choose the stretches."
)


class Recording:
    """What `wavetap.record` gives. After its `with` block, `wavetap.open` takes it as a path."""

    #: The trace's folder, once the block has begun.
    path: Path

    def __init__(self, path: str | os.PathLike[str] | None, force: bool) -> None:
        script = Path(sys.argv[0] if sys.argv else "")
        is_named = script.suffix == ".py" and "ipykernel" not in sys.modules
        self._arguments = ["--", script.stem[:48] if is_named else "python"]
        if path is not None:
            self._arguments[:0] = [f"--output={os.fspath(path)}", *["--force"] * force]

    def __fspath__(self) -> str:
        return str(self.path)

    def __enter__(self) -> Recording:
        is_recorded = getattr(ctypes.CDLL(_probe.path), "wavetap_has_journal", None)
        if is_recorded and is_recorded():
            raise Error(ALREADY_RECORDED)
        self._pid = os.getpid()
        self._collector = collector = subprocess.Popen(
            [executable(), "collect", *self._arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment(),
            # Ctrl-C, and a notebook's interrupt, are meant for the program.
            start_new_session=True,
        )
        self._before: dict[bytes, bytes | None] = {}
        try:
            self._join(collector)
        except BaseException:
            self._end()
            raise
        return self

    def _join(self, collector: subprocess.Popen[bytes]) -> None:
        assert collector.stdin and collector.stdout
        line = collector.stdout.readline()
        if not line:
            return self._end()
        invitation = json.loads(line)
        self.path = Path(os.fsdecode(bytes(invitation["trace"])))
        # One probe serves the process, also one that was there before.
        if not _probe.connect(_probe.path):
            _probe.connect(os.fsdecode(bytes(invitation["probe"])))
        # Runtimes that have yet to start find the probe through these.
        for name, value in invitation["variables"].items():
            self._before[name.encode()] = os.environb.get(name.encode())
            os.environb[name.encode()] = bytes(value)
        outcome = ctypes.CDLL(_probe.path).wavetap_join(bytes(invitation["journal"]))
        if outcome != JOINED:
            raise Error(ALREADY_RECORDED if outcome == BUSY else "cannot record; stderr says why")
        os.write(collector.stdin.fileno(), b".")

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        # A forked child may leave the block too.
        if os.getpid() == self._pid:
            ctypes.CDLL(_probe.path).wavetap_leave()
            self._end()

    def _end(self) -> None:
        """Waits until the trace is whole."""
        for name, value in self._before.items():
            os.environb.pop(name, None)
            if value is not None:
                os.environb[name] = value
        if self._collector.returncode is None:
            _, stderr = self._collector.communicate(b".")
            if self._collector.returncode:
                raise failure(stderr.decode(errors="replace"), self._collector.returncode)


def record(path: str | os.PathLike[str] | None = None, *, force: bool = False) -> Recording:
    """Records this process during a `with` block, into a new trace that is whole after it.

    Without a path, the trace is named after the script. An earlier trace is replaced only with
    `force`. Child processes are not recorded; `wavetap record` does that.
    """
    return Recording(path, force)
