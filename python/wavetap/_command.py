"""Runs the `wavetap` command that came in the same wheel."""

from __future__ import annotations

import functools
import importlib
import os
import subprocess
from collections.abc import Mapping
from typing import Any

INCOMPLETE = 3


class Error(Exception):
    """Something that wavetap could not do. The message has the cause and the next step."""


class IncompleteTraceWarning(UserWarning):
    """Records are missing from a trace, so its totals are too low."""


@functools.cache
def executable() -> str:
    """Not the one on the path, which may be of another release or environment."""
    from importlib import metadata

    for package in metadata.distributions(name="wavetap"):
        # `pip install --target` moves the command after it has listed it.
        listed = [file for file in package.files or [] if file.parts[-2:] == ("bin", "wavetap")]
        for place in [*map(str, listed), "bin/wavetap"]:
            path = os.path.normpath(str(package.locate_file(place)))
            if os.path.isfile(path):
                return path
    raise Error("the wavetap command is not installed with this package\nInstall its wheel again.")


def environment() -> dict[str, str]:
    """Ours, but for what would have the command recorded as part of a traced program."""
    return {name: value for name, value in os.environ.items() if name != "WAVETAP_JOURNAL"}


def run(*arguments: str, variables: Mapping[str, str] = {}) -> str:
    """Gives what the command printed. An incomplete trace is no failure."""
    done = subprocess.run(
        [executable(), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**environment(), **variables},
    )
    if done.returncode not in (0, INCOMPLETE):
        raise failure(done.stderr, done.returncode)
    return done.stdout


def failure(stderr: str, status: int) -> Error:
    message = stderr.strip().removeprefix("wavetap: ")
    return Error(message or f"the wavetap command ended with status {status}")


def extra(module: str, name: str) -> Any:
    """Imports a module that the extra of this name installs."""
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        message = f"this needs {module} ({cause})\nInstall it: pip install 'wavetap[{name}]'"
        raise ImportError(message, name=module) from None
