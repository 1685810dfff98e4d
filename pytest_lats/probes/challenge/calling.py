"""Make one call to this run's program, and note what it did.

Nobody chose the input, so all of the project's code runs under a limit on processor time, and is
stopped before it writes a file or reaches a server. That includes its constructors and its reprs.
"""

import functools
import hashlib
import importlib
import inspect
import io
import itertools
import os
import sys
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from datetime import datetime, time
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any

from pytest_lats.probes.challenge.functions import decorated, functions_of
from pytest_lats.probes.challenge.messages import (
    ITERATOR,
    NOTHING,
    NUMBER,
    CallEnding,
    CallId,
    CallResult,
    ChangedPlace,
    Input,
)
from pytest_lats.probes.challenge.recording import RecordedCall, is_test_file
from pytest_lats.probes.values import effects
from pytest_lats.probes.values.describe import describe, is_deliberate, without_places
from pytest_lats.probes.values.hints import fits, resolved
from pytest_lats.probes.values.source import spell
from pytest_lats.worker.alarm import Timeout, cpu_limit

_MOST_ITEMS = 500  # taken from an iterator, which may be endless
_LONGEST_TEXT = 3000  # characters that are sent of a result; its key is of all of it
_OWN_SECONDS = 2.0  # of processor time to build arguments or describe a result, which may import
_WATCHED = compile("work()", effects.CASE_FILE, "eval")


def guarded(work: Callable[[], Any], seconds: float | None = _OWN_SECONDS) -> Any:
    """Run the project's code, raising ``Timeout`` or ``effects.Refused`` if it must be stopped."""
    with effects.watch(closely=False, may_read=True), cpu_limit(seconds):
        return eval(_WATCHED, {"work": work})


def contained(test: Callable[[], None]) -> Callable[[], None]:
    """A test of a docstring's example, which fails before it can write a file or reach a server."""

    @functools.wraps(test)
    def run() -> None:
        guarded(test, seconds=None)

    return run


@dataclass(frozen=True)
class _Call:
    """An input, with its objects built."""

    function: Any
    args: list[Any]
    kwargs: dict[str, Any]
    plain: dict[str, tuple[Any, str]]  # each argument that has source, and its description
    is_outside_hints: bool


class Caller:
    """Calls a function under its decorators, since that is where its arguments were recorded.

    That would hide what a decorator did which the patch takes away, so the functions in
    ``with_decorators`` are called through theirs.
    """

    def __init__(
        self,
        root: Path,
        places: Sequence[ChangedPlace],
        recorded: Mapping[CallId, RecordedCall],
        stub_hints: Mapping[str, str],
        with_decorators: Collection[str],
    ) -> None:
        self._root, self._places, self._recorded = f"{root}{os.sep}", places, recorded
        self._stub_hints = stub_hints
        self._with_decorators = with_decorators
        self._functions = functools.cache(functions_of)
        self._reached: set[str] = set()
        self._lines: dict[str, dict[int, str]] = {}
        for place in places:
            lines = self._lines.setdefault(str(root / place.path), {})
            lines.update(dict.fromkeys(place.lines, place.name))

    def call(self, given: Input, seconds: float, *, closely: bool = False) -> CallResult:
        """``closely`` is slower, and also sees whether the call reads the clock or chance."""
        try:
            call: _Call = guarded(lambda: self._prepare(given))
        except (Exception, SystemExit, Timeout, effects.Refused):
            return CallResult(CallEnding.NOT_MADE)
        printed = io.StringIO()
        self._reached, seen = set(), set[str]()
        try:
            with (
                redirect_stdout(printed),
                effects.watch(closely=closely, may_read=True) as seen,
                cpu_limit(seconds),
                self._tracing(),
            ):
                returned, value = eval(_WATCHED, {"work": lambda: _finished(call)})
        except (Timeout, MemoryError):
            result = CallResult(CallEnding.HUNG, "hung")
        except effects.Refused:
            result = CallResult(CallEnding.ACTED)
        except BaseException as error:
            name = type(error).__name__
            deliberate = is_deliberate(error) or isinstance(error, SystemExit)
            ending = CallEnding.REFUSED if deliberate else CallEnding.CRASHED
            result = CallResult(ending, f"raises {name}", name)
        else:
            result = CallResult(CallEnding.RETURNED)
        # It may have caught what stopped it.
        if effects.OUTSIDE in seen or (effects.FILES in seen and not closely):
            result = CallResult(CallEnding.ACTED)
        if result.returned:
            result = _described(given, call, returned, value, printed.getvalue())
            result = replace(result, broken_hint=self._broken_hint(given, call, returned))
        return replace(
            result,
            reached=frozenset(self._reached),
            depended_on=frozenset(seen),
            is_outside_hints=call.is_outside_hints,
        )

    def _broken_hint(self, given: Input, call: _Call, returned: object) -> str:
        if not isinstance(call.function, FunctionType):  # a class
            return ""
        hint = self._stub_hints.get(given.callee.qualname) or _hints(call.function).get("return")
        # A test's fake stands in for the hinted class, as a mock does.
        home = getattr(sys.modules.get(type(returned).__module__), "__file__", None) or ""
        is_fake = home.startswith(self._root) and is_test_file(home.removeprefix(self._root))
        if hint is None or is_fake or fits(returned, resolved(hint, call.function.__globals__)):
            return ""
        return hint if isinstance(hint, str) else inspect.formatannotation(hint)

    def _prepare(self, given: Input) -> _Call:
        names = {}
        for name, (module, attribute) in given.imports.items():
            imported = importlib.import_module(module)
            names[name] = getattr(imported, attribute) if attribute else imported
        built = {}
        if given.origin and not given.is_source:
            built = self._recorded[given.origin].arguments.restore()
        args, kwargs, plain = [], {}, {}
        for argument in given.arguments:
            value = eval(argument.text, names) if argument.is_source else built[argument.name]
            if argument.is_source:
                plain[argument.name] = value, describe(value)
            if argument.by_keyword:
                kwargs[argument.name] = value
            else:
                args.append(value)
        if given.callee.qualname.endswith(".__init__"):
            function = args.pop(0)  # the class
        else:
            function = self._functions(given.callee.module)[given.callee.qualname]
        inspect.signature(function).bind(*args, **kwargs)
        hints = _hints(function)
        is_outside_hints = any(
            name in hints and not fits(value, resolved(hints[name], function.__globals__))
            for name, (value, _) in plain.items()
        )
        if given.callee.qualname in self._with_decorators:
            wrapper = decorated(given.callee.module, function)
            if isinstance(wrapper, FunctionType):  # and no property, command or the like
                function = wrapper
        return _Call(function, args, kwargs, plain, is_outside_hints)

    @contextmanager
    def _tracing(self) -> Iterator[None]:
        sys.settrace(self._on_call if self._places else None)
        try:
            yield
        finally:
            sys.settrace(None)

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        code = frame.f_code
        if code.co_filename.startswith(self._root):
            for place in self._places:
                if not place.read_as.isdisjoint(code.co_names):
                    self._reached.add(place.name)
        return self._on_line if self._lines.get(code.co_filename) else None

    def _on_line(self, frame: FrameType, event: str, _: object) -> Any:
        if name := self._lines[frame.f_code.co_filename].get(frame.f_lineno):
            self._reached.add(name)
        return self._on_line


def _hints(function: Any) -> Mapping[str, Any]:
    try:
        return dict(function.__annotations__) if isinstance(function, FunctionType) else {}
    except NameError:  # From Python 3.14 they are evaluated only now.
        return {}


def _finished(call: _Call) -> tuple[Any, Any]:
    """What the call returns, once awaited, and the same with an iterator read into a list."""
    returned = call.function(*call.args, **call.kwargs)
    if inspect.iscoroutine(returned) or isinstance(returned, AsyncIterator):
        import asyncio  # which most runs need not pay for

        returned = asyncio.run(_awaited(returned))
    if isinstance(returned, Iterator) and not isinstance(returned, io.IOBase):
        return returned, list(itertools.islice(returned, _MOST_ITEMS))
    return returned, returned


async def _awaited(returned: Any) -> Any:
    """An asynchronous iterator becomes a plain one, as it can be read only in its own loop."""
    if inspect.iscoroutine(returned):
        returned = await returned
    if not isinstance(returned, AsyncIterator):
        return returned
    items = []
    async for item in returned:
        items.append(item)
        if len(items) == _MOST_ITEMS:
            break
    return iter(items)


def _described(given: Input, call: _Call, returned: Any, value: Any, printed: str) -> CallResult:
    def described() -> CallResult:
        done = [f"prints {without_places(printed)!r}"] if printed else []
        changed = []
        if value is None or given.callee.is_method:
            # What a procedure or a method does is in its arguments afterwards.
            every = [*call.args, *call.kwargs.values()]
            left = [each for each in every if not isinstance(each, int | float | str | type | None)]
            if left:
                done.append(f"leaves {', '.join(map(describe, left))}")
        own_object = given.arguments[0].name if given.callee.is_method and given.arguments else ""
        for name, (argument, before) in call.plain.items():
            if name != own_object and describe(argument) != before:
                changed.append(name)
                if value is not None:
                    done.append(f"changes {name} to {describe(argument)}")
        names: dict[str, Any] = {}
        source = spell(value, names)
        return CallResult(
            CallEnding.RETURNED,
            shown=describe(value),
            effects=" and ".join(done),
            source=source if source and not names and len(source) <= _LONGEST_TEXT else None,
            kind=_kind(value) if value is returned else ITERATOR,
            changed_arguments=tuple(changed),
        )

    try:
        result: CallResult = guarded(described)
    except (Exception, Timeout, effects.Refused):  # A __repr__ is the user's to write.
        result = CallResult(CallEnding.RETURNED, shown=f"<{type(value).__name__}>")
    behaviour = ascii((result.shown, result.effects, result.kind))
    return replace(
        result,
        key=hashlib.sha256(behaviour.encode()).hexdigest()[:16],
        shown=result.shown[:_LONGEST_TEXT],
        effects=result.effects[:_LONGEST_TEXT],
    )


def _kind(value: object) -> str:
    """Values of one kind can take each other's place in a caller."""
    name = type(value).__name__
    if value is None:
        return NOTHING
    if isinstance(value, int | float):
        return NUMBER
    if isinstance(value, datetime | time):
        return f"a {name} with {'a' if value.tzinfo else 'no'} time zone"
    return f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"
