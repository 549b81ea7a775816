"""Carries the tasks of `wavetap report --cluster` to Dask's workers, and their results back."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from ._command import Error, environment, executable, extra, failure

#: Tells the command that what was printed is a cause and a next step.
EXPLAINED = 10
SEES_IT = "Each worker needs the same wavetap, and must see the whole trace under the same path."


def analyse(task: bytes) -> bytes:
    """Runs on a worker."""
    command = [executable(), "analyse"]
    done = subprocess.run(command, input=task, capture_output=True, env=environment())
    if done.returncode:
        cause = str(failure(done.stderr.decode(errors="replace"), done.returncode)).splitlines()[0]
        raise Error(f"a worker on {socket.gethostname()} failed: {cause}\n{SEES_IT}")
    return done.stdout


def connect(distributed: Any, address: str) -> Any:
    try:
        if os.path.isfile(address):
            return distributed.Client(scheduler_file=address)
        return distributed.Client(address)
    except (OSError, ValueError, KeyError) as cause:
        next_step = "Give the address that `dask scheduler` printed, or its --scheduler-file."
        raise Error(f"cannot reach Dask's scheduler at {address}: {cause}\n{next_step}") from None


def carry(address: str, folder: Path) -> None:
    """Replaces each file in `folder` by its result."""
    distributed, dask = extra("distributed", "cluster"), extra("dask", "cluster")
    patience_s = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    with connect(distributed, address) as client:
        files = {client.submit(analyse, it.read_bytes(), pure=False): it for it in folder.iterdir()}
        last_seen = time.monotonic()
        while files:
            for future in [it for it in files if it.done()]:
                # If its worker has died since, the scheduler has it computed again.
                try:
                    files[future].write_bytes(future.result(timeout=patience_s))
                except distributed.TimeoutError:
                    break
                del files[future]
            if not files or client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > patience_s:
                cause = f"Dask's scheduler at {address} has had no worker for {patience_s:g} s"
                raise Error(f"{cause}\nStart some with `dask worker`.")
            time.sleep(0.05)


def main() -> None:
    try:
        carry(sys.argv[1], Path(sys.argv[2]))
    except (Error, ImportError) as error:
        print(error)
        sys.exit(EXPLAINED)
    except Exception as error:
        print(f"the cluster failed: {error!r}\nIts scheduler's log says more. {SEES_IT}")
        sys.exit(EXPLAINED)
