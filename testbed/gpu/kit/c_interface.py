"""Checks the ROCprofiler-SDK interface, with a tool in C that knows no vendor."""

from .check import KIT, WAVETAP, Check
from .counters import COUNTED, IN_GRAPHS, WARPS
from .recording import Trace

BLOCK = 64 << 10
# The memsets of `copies` are no copies to the interface.
COPIES = {1: "cpu>gpu", 2: "cpu>gpu", 3: "gpu>gpu", 4: "gpu>cpu", 5: "gpu>cpu", 8: "cpu>gpu"}


def c_tool(check: Check) -> None:
    check.timeout_s = 60  # The tool walks through every counter of the chip.
    prefix, tool = check.folder / "sdk", check.folder / "libc_tool.so"
    check.run([WAVETAP, "sdk", "install", "--prefix", prefix])
    flags = ["-shared", "-fPIC", f"-I{prefix}/include", f"-L{prefix}/lib", "-lrocprofiler-sdk"]
    check.run(["gcc", KIT / "c_tool.c", "-o", tool, *flags])

    def printed(program: str, **environment: str) -> list[list[str]]:
        trace = Trace(check)
        command = [*trace.recorder(), check.programs / program]
        process = check.start(command, ROCP_TOOL_LIBRARIES=str(tool), **environment)
        process.succeed()
        trace.expect_complete()
        return [line.split() for line in process.stdout.splitlines()]

    copies = [(line[1], int(line[2])) for line in printed("copies") if line[0] == "copy"]
    check.counts("copies", copies, {(way, n * BLOCK): 1 for n, way in COPIES.items()})

    lines = printed("counted", C_TOOL_COUNTER=WARPS)
    check.equal("refusals", [line for line in lines if line[0] == "uncounted"], [])
    check.counts("kernels", (line[1] for line in lines if line[0] == "kernel"), COUNTED | IN_GRAPHS)
    counted = [line[1:] for line in lines if line[0] == "counted"]
    check.counts("counted kernels", (name for name, _, _ in counted), COUNTED)
    # Only `from_driver` has a grid of more than one dimension.
    wrong = [it for it in counted if it[0] != "from_driver" and int(it[1]) != 32 * int(it[2])]
    check.equal("kernels with other warps than their threads make", wrong[:5], [])
