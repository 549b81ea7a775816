"""A fresh environment, outside the checkout and with nothing else in it, records and reports."""

import json
import os
import sys

import pytest
from conftest import PIP_INSTALL, REPOSITORY, lacking, run

SCRIPT = """
import wavetap
for _ in range(3):
    with wavetap.range("step"):
        pass
"""


def from_wheel(request):
    return ["--no-index", request.getfixturevalue("wheel")]


def from_git(request):
    if not (REPOSITORY / ".git").exists():
        lacking("a git checkout")
    return ["--config-settings=build-args=--profile=dev", f"git+{REPOSITORY.as_uri()}"]


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_a_fresh_environment_records_and_reports(source, request, folder, monkeypatch):
    arguments = source(request)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    python, command = folder / "env/bin/python", folder / "env/bin/wavetap"
    run(sys.executable, "-m", "venv", folder / "env")
    # Not the checkout's own folder, whose sources may differ from those that were committed.
    kept = {**os.environ, "CARGO_TARGET_DIR": str(REPOSITORY / "target/pip")}
    run(python, *PIP_INSTALL, *arguments, env=kept)

    monkeypatch.setenv("PATH", os.devnull)
    run(command, "record", "--strict", "-o", "run.wavetap", "--", python, "-c", SCRIPT)
    report = json.loads(run(command, "report", "run.wavetap", "--format=json").stdout)
    assert [(it["name"], it["count"]) for it in report["markers"]] == [("step", 3)]
    assert "Complete" in run(python, "-m", "wavetap", "check", "run.wavetap").stdout

    ask = "import wavetap; trace = wavetap.open('run.wavetap'); "
    assert run(python, "-c", ask + "print(trace.report()['complete'])").stdout == "True\n"
    for call, extra in [
        ("pandas('markers')", "pandas"),
        ("dask('markers')", "cluster"),
        ("report(cluster='absent.json')", "cluster"),
    ]:
        refusal = run(python, "-c", f"{ask}trace.{call}", status=1).stderr
        assert f"pip install 'wavetap[{extra}]'" in refusal
