"""What a program says about itself while it runs."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

from . import _probe

F = TypeVar("F", bound=Callable[..., Any])


class range:
    """A named stretch of time, as a context manager or a decorator. Ranges nest on their thread,
    and GPU work that is launched inside one carries its name.

    Other tasks run on the thread during an `await`. So `async with`, and the decorator on an
    `async def`, make a range that may overlap others and names no GPU work.
    """

    __slots__ = ("_name", "_started")

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError('a range needs a name as text, as in @wavetap.range("step")')
        self._name = name

    def __enter__(self) -> None:
        _probe.push(self._name)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _probe.pop(None)

    async def __aenter__(self) -> None:
        if hasattr(self, "_started"):
            raise RuntimeError("this range is open; make a new one for each `async with`")
        self._started = _probe.start(self._name)

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        _probe.stop(self._started)
        del self._started

    def __call__(self, function: F) -> F:
        import inspect

        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            return _wrapped_in(self, function)
        name = self._name

        @functools.wraps(function)
        def call(*arguments: Any, **named: Any) -> Any:
            # A `with` would add two Python calls, which cost more than the recording.
            _probe.push(name)
            try:
                return function(*arguments, **named)
            finally:
                _probe.pop(None)

        @functools.wraps(function)
        async def wrapper(*arguments: Any, **named: Any) -> Any:
            async with range(name):
                return await function(*arguments, **named)

        return cast(F, wrapper if inspect.iscoroutinefunction(function) else call)


class external_id:
    """Puts a number of yours, such as that of a request, into the `external_id` column of all that
    the thread does and launches meanwhile. A context manager or a decorator."""

    __slots__ = ("_value",)

    def __init__(self, value: int) -> None:
        self._value = operator.index(value)
        if not -(2**63) <= self._value < 2**64:
            raise ValueError(f"an external id has 64 bits, and {value} does not fit")

    def __enter__(self) -> None:
        _probe.push_external(self._value)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _probe.pop_external(None)

    def __call__(self, function: F) -> F:
        return _wrapped_in(self, function)


def _wrapped_in(context: AbstractContextManager[None], function: F) -> F:
    import inspect

    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(
            f"other tasks use the thread while {function.__name__} waits; "
            "put a `with` block around a stretch that has no `await`"
        )

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        with context:
            return function(*arguments, **named)

    @functools.wraps(function)
    def generate(*arguments: Any, **named: Any) -> Any:
        """Each stretch between two `yield`s is inside the context, and the consumer's time not."""
        generator = function(*arguments, **named)
        resume, value = generator.send, None
        while True:
            try:
                with context:
                    item = resume(value)
            except StopIteration as end:
                return end.value
            try:
                resume, value = generator.send, (yield item)
            except BaseException as error:
                resume, value = generator.throw, error

    return cast(F, generate if inspect.isgeneratorfunction(function) else call)


def mark(name: str) -> None:
    """Notes an instant."""
    if not isinstance(name, str):
        raise TypeError("a mark needs a name as text")
    _probe.mark(name)


def pause() -> None:
    """Switches recording off in this process. The trace states the pause, which is no loss."""
    _probe.switch(False)


def resume() -> None:
    """Switches recording on in this process, also after `wavetap record --start-paused`."""
    _probe.switch(True)
