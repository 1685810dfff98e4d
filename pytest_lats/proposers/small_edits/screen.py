"""Sift many small edits of one function cheaply: collect once, then fork and swap its code.

Swapping misses whatever the function did at import, so this only says which edits deserve a real
run. It never gives a verdict.
"""

import __future__

import gc
import math
import os
import signal
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NoReturn

import pytest

from pytest_lats.compat import no_warnings
from pytest_lats.executors.pool import Files, Probe, Runner
from pytest_lats.patch.definitions import Definition
from pytest_lats.patch.files import SourceFile

Replacement = tuple[tuple[int, int], str]  # a span of the file's text, and what to put there
PASSED = 255


def screen(
    runner: Runner,
    files: Files,
    file: SourceFile,
    definition: Definition,
    edits: Sequence[Replacement],
    tests: Sequence[str],
    *,
    patience: float,
    seconds: float,
    enough: int,
) -> list[int] | None:
    """For each edit in turn, how many of ``tests`` pass before the first that fails, or PASSED.

    It stops early after ``seconds``, or once ``enough`` have passed. None: it cannot be done.
    """
    if not hasattr(os, "fork"):
        return None
    chain = [definition]
    while chain[-1].parent:
        chain.append(chain[-1].parent)
    top = next(each for each in reversed(chain) if hasattr(each.node, "args"))
    start = sum(map(len, file.lines[: top.first - 1]))
    header = f"class {top.parent.node.name}:" if top.parent else "if 1:" * bool(top.node.col_offset)
    head = (header + "\n" * (top.first - 1))[: None if top.first > 1 else 0]
    payload = {
        "path": file.path,
        "source": head + "".join(file.lines[top.first - 1 : top.last]),
        "edits": [(a - start + len(head), b - start + len(head), text) for (a, b), text in edits],
        "tests": list(tests),
        "patience": patience,
        "seconds": seconds,
        "enough": enough,
    }
    probe = Probe(f"{__name__}:Screen", payload)
    run = runner.run(files, tests, timeout=seconds + 10 * patience + 10, probe=probe)
    return list(run.events) or None


class Screen:
    """The plugin that does it, in the confined process."""

    def __init__(self, payload: dict[str, Any], emit: Callable[[int], None]) -> None:
        self._payload, self._emit = payload, emit
        self._passed = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        payload = self._payload
        order = {test: number for number, test in enumerate(payload["tests"])}
        items = sorted(session.items, key=lambda item: order.get(item.nodeid, len(order)))
        source: str = payload["source"]
        places = {(c.co_firstlineno, c.co_name): n for n, c in enumerate(_codes(source, ""))}
        live = [
            (each, places[key])
            for each in gc.get_objects()
            if type(each) is FunctionType
            and (key := (each.__code__.co_firstlineno, each.__code__.co_name)) in places
            and Path(each.__code__.co_filename).as_posix().endswith(f"/{payload['path']}")
        ]
        if not live or session.testsfailed:
            return True
        # Nobody reads this session's reports, and each of these plugins costs every fork time.
        for name in ("terminalreporter", "lats-recorder", "lfplugin", "threadexception"):
            if plugin := session.config.pluginmanager.get_plugin(name):
                session.config.pluginmanager.unregister(plugin)
        gc.freeze()
        deadline, found = time.monotonic() + payload["seconds"], 0
        for start, end, text in payload["edits"]:
            if time.monotonic() > deadline or found >= payload["enough"]:
                break
            if (child := os.fork()) == 0:
                self._try(source[:start] + text + source[end:], live, items)
            result = max(0, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            found += result == PASSED
            self._emit(result)
        sys.stdout.flush()
        os._exit(0)

    def _try(
        self, source: str, live: list[tuple[FunctionType, int]], items: list[pytest.Item]
    ) -> NoReturn:
        try:
            patience = self._payload["patience"]
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(math.ceil(5 * patience) + 2)
            signal.setitimer(
                signal.ITIMER_VIRTUAL, patience
            )  # with no handler, it ends the process
            codes = list(_codes(source, live[0][0].__code__.co_filename))
            for function, place in live:
                old = function.__code__
                for new in codes[place : place + 1]:
                    if (new.co_name, new.co_freevars) == (old.co_name, old.co_freevars):
                        function.__code__ = new
            for item, following in zip(items, [*items[1:], None], strict=True):
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
                self._passed += 1
            os._exit(PASSED)
        finally:
            os._exit(0)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[object]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if not call.excinfo:  # else leave at once: writing up a failure is the slowest step
            report = yield
            if report.passed:
                return report
        try:
            item.ihook.pytest_runtest_teardown(item=item, nextitem=None)
        finally:
            os._exit(min(self._passed, PASSED - 1))


def _codes(source: str, filename: str) -> Iterator[CodeType]:
    with no_warnings():
        # Annotations are left unevaluated: their names may exist only for type checkers.
        flags = __future__.annotations.compiler_flag
        queue = [compile(source, filename, "exec", flags, dont_inherit=True)]
    for code in queue:
        yield code
        queue += [each for each in code.co_consts if isinstance(each, CodeType)]
