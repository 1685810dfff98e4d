"""Count checks while instrumented tests run. The one place that touches pytest's rewriter."""

import ast
import builtins
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.assertion import rewrite

from pytest_lats.worker.outcomes import Check
from pytest_lats.worker.session import checks, failures

if TYPE_CHECKING:
    from pytest_lats.worker.tracing.recorder import TraceRecorder


@dataclass
class _Call:
    """One call of a test function: Hypothesis makes many."""

    key: tuple[str, str]
    first_failure: BaseException | None = None
    last_failure: BaseException | None = None
    failed: set[int] = field(default_factory=set)


class _Block:
    """A ``with`` block that leaves no frame of its own in a traceback."""

    def __init__(self, leave: Callable[[BaseException | None], bool]) -> None:
        self.leave = leave

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        return self.leave(error)


class Tally:
    """The object that instrumented tests call, under the built-in name ``checks.TALLY``."""

    def __init__(self, traces: "TraceRecorder | None") -> None:
        self._traces = traces
        self._declared: dict[tuple[str, str], tuple[str, ...]] = {}
        self._calls: dict[FrameType, _Call] = {}
        # By test function and check: None while it has only passed, else its first failure.
        self._results: dict[tuple[str, str], dict[int, str | None]] = {}

    def install(self, root: Path) -> None:
        """Instrument the test modules under ``root``, just before pytest's own rewriter runs."""
        explain, cache_folder = rewrite.rewrite_asserts, rewrite.get_cache_dir

        def both(tree: ast.Module, source: bytes, path: Any = None, config: Any = None) -> None:
            if path and config and Path(path).is_relative_to(root):
                checks.instrument(tree, Path(path), root, config.getini("python_functions"))
            explain(tree, source, path, config)

        def both_untraced(*arguments: Any, **options: Any) -> None:
            """Under the tracer, rewriting can take longer than the tests themselves."""
            if self._traces:
                self._traces.untraced(lambda: both(*arguments, **options))
            else:
                both(*arguments, **options)

        def own_cache_folder(file: Path) -> Path:
            """Plain pytest must never load instrumented bytecode, nor we its plain bytecode."""
            return cache_folder(file) / "lats" if file.is_relative_to(root) else cache_folder(file)

        vars(rewrite).update(rewrite_asserts=both_untraced, get_cache_dir=own_cache_folder)
        vars(builtins)[checks.TALLY] = self

    def collect(self, item: pytest.Item) -> list[Check]:
        """Each check of the test that has just run."""
        results, self._results = self._results, {}
        function: Any = getattr(item, "function", None)
        function = getattr(getattr(function, "hypothesis", None), "inner_test", function)
        function = inspect.unwrap(function)
        code = getattr(function, "__code__", None)
        key = (code.co_filename, function.__qualname__) if code else ("", "")
        if key not in self._declared:  # a decorator has hidden it
            key = next(iter(results), key)
        ran = results.get(key, {})
        found = []
        for number, text in enumerate(self._declared.get(key, ())):
            failure = ran.get(number, "")  # a check that was not reached fails with no message
            found.append(Check(text, passed=failure is None, message=failure or ""))
        return found

    # The instrumented code calls the rest.

    def declare(self, file: str, tests: tuple[tuple[str, tuple[str, ...]], ...]) -> None:
        self._declared.update({(file, qualname): texts for qualname, texts in tests})

    def test(self, qualname: str) -> _Block:
        frame = sys._getframe(1)
        self._calls[frame] = _Call((frame.f_code.co_filename, qualname))

        def leave(_: BaseException | None) -> bool:
            if first := self._calls.pop(frame).first_failure:
                raise first
            return False

        return _Block(leave)

    def check(self, number: int, soft: bool) -> _Block:
        call = self._calls[sys._getframe(1)]

        def leave(error: BaseException | None) -> bool:
            results = self._results.setdefault(call.key, {})
            if results.get(number) is None:
                results[number] = None if error is None else failures.message_of(error)
            call.last_failure = error
            # A second failure of one check tells nothing new, and its loop may have no end.
            if error is None or not soft or number in call.failed:
                return False
            call.failed.add(number)
            return _put_off(call, error)

        return _Block(leave)

    def begin_message(self) -> None:
        if self._traces:
            self._traces.explaining.begin()

    def end_message(self, _: None, message: object) -> object:
        if self._traces:
            self._traces.explaining.end()
        return message

    def escape(self) -> _Block:
        """Around a block in which a check may have to raise: go on if its failure gets out."""
        call = self._calls[sys._getframe(1)]
        return _Block(lambda error: error is call.last_failure and _put_off(call, error))


def _put_off(call: _Call, error: BaseException | None) -> bool:
    """Keep a failure for the end of the test. A skip or a time-out is not kept, and goes on up."""
    if not isinstance(error, Exception | pytest.fail.Exception):
        return False
    call.first_failure = call.first_failure or error
    return True
