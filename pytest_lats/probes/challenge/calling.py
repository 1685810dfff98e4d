"""Making one call to this run's program, and noting what it did."""

import functools
import hashlib
import importlib
import inspect
import io
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any

from pytest_lats.probes.challenge.functions import functions_of
from pytest_lats.probes.challenge.messages import (
    CallEnding,
    CallId,
    CallResult,
    ChangedPlace,
    Input,
)
from pytest_lats.probes.challenge.recording import RecordedCall
from pytest_lats.probes.values import effects
from pytest_lats.probes.values.describe import describe, is_deliberate, without_places
from pytest_lats.probes.values.source import spell
from pytest_lats.worker.alarm import Timeout, cpu_limit

_MOST_ITEMS = 500  # taken from an iterator, which may be endless
_LONGEST_TEXT = 3000
_OWN_SECONDS = 0.5  # of processor time, to build arguments or to describe a result
_WATCHED = compile("work()", effects.CASE_FILE, "eval")


def guarded(work: Callable[[], Any], seconds: float = _OWN_SECONDS) -> Any:
    """Run the project's code, raising ``Timeout`` or ``effects.Refused`` if it must be stopped."""
    with effects.watch(closely=False, may_read=True), cpu_limit(seconds):
        return eval(_WATCHED, {"work": work})


class Caller:
    def __init__(
        self, root: Path, places: Sequence[ChangedPlace], recorded: Mapping[CallId, RecordedCall]
    ) -> None:
        self._root, self._places, self._recorded = f"{root}{os.sep}", places, recorded
        self._functions = functools.cache(functions_of)
        self._reached: set[str] = set()
        self._lines: dict[str, dict[int, str]] = {}
        for place in places:
            lines = self._lines.setdefault(str(root / place.path), {})
            lines.update(dict.fromkeys(place.lines, place.name))
        self._read = [place for place in places if place.read_as]

    def call(self, given: Input, seconds: float) -> CallResult:
        return self.call_and_watch(given, seconds, closely=False)[0]

    def call_and_watch(
        self, given: Input, seconds: float, *, closely: bool = True
    ) -> tuple[CallResult, set[str]]:
        """The result, and what the call depended on, such as the clock."""
        try:
            function, args, kwargs = guarded(lambda: self._prepare(given), 2.0)
        except (Exception, SystemExit, Timeout, effects.Refused):
            return CallResult(CallEnding.NOT_MADE), set()
        printed = io.StringIO()
        self._reached, seen = set(), set[str]()
        try:
            with (
                redirect_stdout(printed),
                effects.watch(closely=closely, may_read=True) as seen,
                cpu_limit(seconds),
                self._tracing(),
            ):
                value, classes = eval(
                    _WATCHED, {"work": lambda: _finished(function(*args, **kwargs))}
                )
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
        if effects.OUTSIDE in seen or (
            effects.FILES in seen and not closely
        ):  # It may have caught what stopped it.
            result = CallResult(CallEnding.ACTED)
        if result.returned:
            # What a method or a procedure does is in its arguments afterwards.
            left = [*args, *kwargs.values()] if value is None or given.callee.is_method else []
            result = _described(result, value, classes, left, printed.getvalue())
        return replace(result, reached=frozenset(self._reached)), seen

    def _prepare(self, given: Input) -> tuple[Callable[..., Any], list[Any], dict[str, Any]]:
        names = {}
        for name, (module, attribute) in given.imports.items():
            imported = importlib.import_module(module)
            names[name] = getattr(imported, attribute) if attribute else imported
        built = {}
        if given.origin and not given.is_source:
            built = self._recorded[given.origin].arguments.restore()
        args, kwargs = [], {}
        for argument in given.arguments:
            value = eval(argument.text, names) if argument.is_source else built[argument.name]
            if argument.by_keyword:
                kwargs[argument.name] = value
            else:
                args.append(value)
        is_constructor = given.callee.qualname.endswith(".__init__")
        callee = given.callee
        function = (
            args.pop(0) if is_constructor else self._functions(callee.module)[callee.qualname]
        )
        inspect.signature(function).bind(*args, **kwargs)
        return function, args, kwargs

    @contextmanager
    def _tracing(self) -> Iterator[None]:
        sys.settrace(self._on_call if self._places else None)
        try:
            yield
        finally:
            sys.settrace(None)

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        code = frame.f_code
        if self._read and code.co_filename.startswith(self._root):
            for place in self._read:
                if not place.read_as.isdisjoint(code.co_names):
                    self._reached.add(place.name)
        return self._on_line if self._lines.get(code.co_filename) else None

    def _on_line(self, frame: FrameType, event: str, _: object) -> Any:
        if name := self._lines[frame.f_code.co_filename].get(frame.f_lineno):
            self._reached.add(name)
        return self._on_line


def _finished(value: Any) -> tuple[Any, tuple[str, ...]]:
    """What a coroutine or an iterator comes to, and the names of the classes of the value."""
    if inspect.iscoroutine(value):
        import asyncio

        value = asyncio.run(value)
    classes = tuple(kind.__name__ for kind in type(value).__mro__)
    if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
        value = list(itertools.islice(value, _MOST_ITEMS))
    return value, classes


def _described(
    result: CallResult, value: Any, classes: tuple[str, ...], left: Sequence[Any], printed: str
) -> CallResult:
    def texts() -> tuple[str, str, str | None]:
        parts = [f"prints {without_places(printed)!r}"] if printed else []
        # These cannot have changed.
        kept = [each for each in left if not isinstance(each, int | float | str | type | None)]
        if kept:
            parts.append(f"leaves {', '.join(map(describe, kept))}")
        names: dict[str, Any] = {}
        source = spell(value, names) if type(value).__name__ == classes[0] else None
        return describe(value), " and ".join(parts), None if names else source

    try:
        shown, after, source = guarded(texts)
    except (Exception, Timeout, effects.Refused):  # A __repr__ is the user's to write.
        shown, after, source = f"<{classes[0]}>", "", None
    return replace(
        result,
        key=hashlib.sha256(ascii((shown, after)).encode()).hexdigest()[:16],
        shown=shown[:_LONGEST_TEXT],
        effects=after[:_LONGEST_TEXT],
        source=source if source and len(source) <= _LONGEST_TEXT else None,
        classes=classes,
    )
