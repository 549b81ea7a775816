"""The tests use the package as its users get it: built into a wheel, and installed elsewhere."""

import importlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PIP_INSTALL = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]


def run(*command, status=0, **options):
    options = {"capture_output": True, "text": True, "timeout": 3600, **options}
    done = subprocess.run([str(word) for word in command], **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def lacking(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    maturin = Path(sys.executable).with_name("maturin")
    run(maturin, "build", "--profile=dev", "--compatibility=linux", "--out", folder, cwd=REPOSITORY)
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="session")
def site(wheel, tmp_path_factory):
    """The wheel, beside the extras that the tests' own environment has."""
    folder = tmp_path_factory.mktemp("site")
    run(sys.executable, *PIP_INSTALL, "--no-index", "--target", folder, wheel)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", str(folder))
        yield folder


@pytest.fixture(scope="session")
def wavetap(site):
    return importlib.import_module("wavetap")


@pytest.fixture(scope="session")
def command(site):
    return site / "bin/wavetap"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def script(site, folder):
    """Writes a program, and gives the command that runs it."""

    def write(source):
        path = folder / "script.py"
        path.write_text("import wavetap\n" + textwrap.dedent(source))
        return sys.executable, path

    return write


@pytest.fixture(scope="session")
def demo(command, tmp_path_factory):
    # Each of these characters means something to SQL, a shell or a file pattern.
    trace = tmp_path_factory.mktemp("demo") / "it's [a] k=v *.wavetap"
    run(command, "demo", "--device=host", "-o", trace)
    return trace


@pytest.fixture(scope="session")
def opencl(tmp_path_factory):
    """A library whose functions `set_up`, `launch_ten` and `finish` use PoCL."""
    pocl = "/etc/OpenCL/vendors/pocl.icd"
    if not os.path.exists(pocl):
        lacking("`opencl`")
    library = tmp_path_factory.mktemp("opencl") / "libsteps.so"
    source = REPOSITORY / "testbed/workloads/opencl/steps.c"
    run("gcc", "-shared", "-fPIC", source, "-o", library, "-lOpenCL")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OCL_ICD_VENDORS", pocl)
        patch.setenv("POCL_CACHE_DIR", str(Path(sys.prefix).with_name("pocl-cache")))
        yield library


@pytest.fixture
def shared_data():
    data = REPOSITORY.parent / "shared/data"
    if not data.exists():
        lacking("`shared-data`")
    return data


def rows(trace, statement):
    return [tuple(row.values()) for row in trace.sql(statement)]
