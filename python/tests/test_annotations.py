"""`range`, `mark`, `external_id`, `pause` and `resume` under `wavetap record`."""

import pytest
from conftest import rows, run


@pytest.fixture
def recorded(wavetap, command, script):
    def record(source, *options):
        run(command, "record", "--strict", "-o", "run.wavetap", *options, "--", *script(source))
        return wavetap.open("run.wavetap")

    return record


def test_ranges_nest_and_end_at_an_exception(recorded):
    trace = recorded(r"""
        @wavetap.range("inner")
        def inner(fails):
            "Its help."
            wavetap.mark("größe \udcff")
            if fails:
                raise KeyError
            return 7

        assert inner.__doc__ == "Its help."
        with wavetap.range("outer"):
            assert inner(False) == 7
            try:
                inner(True)
            except KeyError:
                pass
    """)
    found = "select name, runtime, depth, count(end_ns) from markers where name in "
    assert rows(trace, found + "('inner', 'outer') group by 1, 2, 3") == [
        ("inner", "python", 1, 2),
        ("outer", "python", 0, 1),
    ]
    assert rows(trace, "select name from markers where name like 'g%'") == [(r"größe \udcff",)] * 2


def test_a_generator_is_in_its_range_only_while_it_runs(recorded):
    trace = recorded("""
        @wavetap.range("load")
        def batches():
            assert (yield 1) is None
            yield 2

        for batch in batches():
            with wavetap.range("step"):
                pass
    """)
    names = ["load", "step", "load", "step", "load"]
    assert rows(trace, "select name, depth from markers order by start_ns") == [
        (name, 0) for name in names
    ]


def test_tasks_keep_their_own_ranges(recorded):
    trace = recorded("""
        import asyncio

        async def main():
            first_began, second_began, first_ended = (asyncio.Event() for _ in range(3))

            @wavetap.range("first")
            async def first():
                first_began.set()
                await second_began.wait()

            async def second():
                await first_began.wait()
                async with wavetap.range("second"):
                    second_began.set()
                    await first_ended.wait()

            later = asyncio.create_task(second())
            await first()
            first_ended.set()
            await later

        asyncio.run(main())
    """)
    for edge in ["start_ns", "end_ns"]:
        assert rows(trace, f"select name from markers order by {edge}") == [("first",), ("second",)]


def test_kernels_carry_the_range_and_the_external_id(recorded, opencl):
    trace = recorded(f"""
        import ctypes
        steps = ctypes.CDLL({str(opencl)!r})
        steps.set_up()
        with wavetap.external_id(41), wavetap.range("request"):
            steps.launch_ten()
            wavetap.external_id(2**64 - 1)(steps.launch_ten)()
        steps.launch_ten()
        steps.finish()
    """)
    assert rows(trace, "select external_id, marker, count(*) from kernels group by 1, 2") == [
        (None, None, 10),
        (-1, "request", 10),
        (41, "request", 10),
    ]


def test_a_pause_is_no_loss(recorded):
    source = """
        for switch in [wavetap.resume, wavetap.pause, wavetap.resume]:
            wavetap.mark("before " + switch.__name__)
            switch()
        wavetap.mark("last")
    """
    trace = recorded(source, "--start-paused")
    assert rows(trace, "select name from markers order by start_ns") == [
        ("before pause",),
        ("last",),
    ]


def test_nothing_is_loaded_or_made_without_a_recording(script, folder):
    source = """
        with wavetap.range("step"), wavetap.external_id(1):
            wavetap.mark("here"), wavetap.pause(), wavetap.resume()
        assert "libwavetap" not in open("/proc/self/maps").read()
    """
    done = run(*script(source))
    assert (done.stdout, done.stderr) == ("", "")
    assert [path.name for path in folder.iterdir()] == ["script.py"]


def test_misuse_is_refused_with_or_without_a_recording(wavetap):
    with pytest.raises(TypeError, match="needs a name"):
        wavetap.range(print)
    with pytest.raises(TypeError, match="needs a name"):
        wavetap.mark(b"bytes")
    with pytest.raises(ValueError, match="64 bits"):
        wavetap.external_id(2**64)
