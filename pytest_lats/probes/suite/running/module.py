"""The module under test, and one attempt at running statements against it."""

import contextlib
import functools
import importlib
import inspect
import re
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import pytest

from pytest_lats.probes.suite.cases import Case, ModuleAddress
from pytest_lats.probes.suite.running.fixtures import BUILT_IN, Fixtures, load_fixtures
from pytest_lats.probes.suite.running.meter import Meter
from pytest_lats.probes.suite.running.state import Leftover, ProcessState
from pytest_lats.probes.values import effects
from pytest_lats.probes.values.source import Names
from pytest_lats.worker.alarm import cpu_limit

PATIENT, QUICK = 1.0, 0.05  # CPU seconds for an input that a person chose, and for a random one

_WARY_FOR = 100  # attempts, which is a few turns of the function that left something changed
_MOST_MODULES = 30  # around the one under test, whose classes and state are looked at


@dataclass
class Attempt:
    scope: Names
    value: Any = None  # of the last statement, if that is an expression
    error: BaseException | None = None
    in_setup: bool = True  # whether the error came before the last statement
    at: int = 0  # the statement that ran last
    printed: str = ""
    printed_to_stderr: str = ""
    logged: Sequence[str] = ()
    closed_output: bool = False  # stdout or stderr
    warned: dict[int, warnings.WarningMessage] = field(default_factory=dict)  # by statement
    touched: set[str] = field(default_factory=set)  # see `effects`
    variables: set[str] = field(default_factory=set)  # of the environment, that were looked up
    left: list[Leftover] = field(default_factory=list)
    covers: set[str] = field(default_factory=set)
    seconds: float = 0.0


class ModuleUnderTest:
    def __init__(self, root: Path, address: ModuleAddress) -> None:
        self.address = address
        sys.path.insert(0, str(root / address.base))
        definitions = load_fixtures(root, address.fixture_files)  # a conftest.py goes first
        self.module = importlib.import_module(address.name)
        self.filename = str(self.module.__file__)
        self.neighbours = loaded_neighbours(address.name, root)
        top = address.name.partition(".")[0]
        # What a doctest would see, and the classes that spelt values have mentioned since.
        self.names: Names = {top: sys.modules[top], **vars(self.module), "pytest": pytest}
        self.fixtures = {n: f for n, f in definitions.items() if n not in self.names}
        self._definitions = definitions
        names = "|".join([*BUILT_IN, *self.fixtures])
        self._fixture_names = re.compile(rf"(?<![\w.'\"])(?:{names})\b(?! ?=[^=])")
        self._caches = _caches(self.module)
        self.state = ProcessState(self.neighbours)
        self._is_restored, self._restores_due = True, 0
        self._decorator = ""
        self._thaw = contextlib.ExitStack()

    def set_clock(self, decorator: str) -> None:
        """Freeze it as ``decorator`` would, or let it run. Each change is slow."""
        if decorator == self._decorator:
            return
        self.restore()
        self._thaw.close()
        self._decorator = decorator
        if decorator and self.address.freezer:
            exec(self.address.freezer.statement, self.names)
            self._thaw.enter_context(eval(decorator, self.names))
        self.state.restore()

    def attempt(
        self,
        statements: Sequence[str],
        seconds: float,
        *,
        imports: Sequence[str] = (),
        closely: bool = False,
        meter: Meter | None = None,
        before_last: Callable[[], object] | None = None,
        then: Callable[[Attempt], None] | None = None,
    ) -> Attempt:
        """``then`` is called after the last statement, while the fixtures are still there.

        With ``before_last``, only the last statement is measured.
        ``closely`` is slower, and sees all that the statements depend on and leave behind.
        """
        for cache in self._caches:  # or a second run would reach none of the code
            cache.cache_clear()
        if closely:
            self.restore()
        made = Attempt(dict(self.names))
        started = time.process_time()
        try:
            with contextlib.ExitStack() as stack:
                fixtures = self._prepare(made, statements, imports, stack)
                folder = fixtures.values.get("tmp_path")
                watching = effects.watch(closely=closely, folder=folder, variables=made.variables)
                with cpu_limit(seconds), watching as made.touched:
                    _run(statements, made, meter, before_last)
                    output = fixtures.output.readouterr()
                    made.printed, made.printed_to_stderr = output.out, output.err
                    made.logged = fixtures.values["caplog"].messages
                    made.closed_output = fixtures.output.is_closed
                    if then:
                        then(made)
        except BaseException as error:  # SystemExit, pytest's Failed and the alarm too
            made.error = error
        made.seconds = time.process_time() - started
        self._is_restored = False
        if closely or self._restores_due:
            made.left = self.restore()
        if self._decorator.startswith("time_machine"):  # it changes what the same calls give
            made.touched.discard(effects.CLOCK)
        return made

    def _prepare(
        self,
        made: Attempt,
        statements: Sequence[str],
        imports: Sequence[str],
        stack: contextlib.ExitStack,
    ) -> Fixtures:
        fixtures = Fixtures(self._definitions, stack)
        stack.enter_context(contextlib.redirect_stdout(fixtures.output.out))
        stack.enter_context(contextlib.redirect_stderr(fixtures.output.err))
        exec(compiled("\n".join(imports)), made.scope)
        for name in self._fixture_names.findall("\n".join(statements)):
            with cpu_limit(PATIENT):
                made.scope[name] = fixtures.get(name)
        return fixtures

    def check(
        self, case: Case, seconds: float, *, closely: bool = False, meter: Meter | None = None
    ) -> Attempt:
        """Run the case as its test would. It passes if there is no error."""
        self.set_clock(case.decorator)
        statements, imports = case.statements, case.imports
        return self.attempt(statements, seconds, imports=imports, closely=closely, meter=meter)

    def restore(self) -> list[Leftover]:
        """It is slow, so it follows every attempt only for a while after it was needed."""
        left = [] if self._is_restored else self.state.restore()
        self._is_restored = True
        self._restores_due = _WARY_FOR if left else max(0, self._restores_due - 1)
        return left


def _run(
    statements: Sequence[str],
    made: Attempt,
    meter: Meter | None,
    before_last: Callable[[], object] | None,
) -> None:
    first_measured = len(statements) - 1 if before_last else 0
    with warnings.catch_warnings(record=True) as caught, contextlib.ExitStack() as stack:
        warnings.simplefilter("always")
        for made.at, statement in enumerate(statements):
            made.in_setup = made.at < len(statements) - 1
            if before_last and not made.in_setup:
                before_last()
            if meter and made.at == first_measured:
                made.covers = stack.enter_context(meter.measuring())
            try:
                made.value = eval(compiled(statement), made.scope)
            finally:
                if caught:
                    made.warned[made.at] = caught[0]
                    caught.clear()


@functools.lru_cache(50_000)
def compiled(source: str) -> CodeType:
    """As an expression if it is one."""
    try:
        return compile(source, effects.CASE_FILE, "eval", dont_inherit=True)
    except SyntaxError:
        return compile(source, effects.CASE_FILE, "exec", dont_inherit=True)


def is_expression(source: str) -> bool:
    try:
        compile(source, effects.CASE_FILE, "eval", dont_inherit=True)
    except SyntaxError:
        return False
    return True


def loaded_neighbours(module: str, root: Path) -> list[ModuleType]:
    """The module, the project's modules that it leads to, and then the rest of its package."""
    loaded = {
        name: each
        for name, each in list(sys.modules.items())
        if str(getattr(each, "__dict__", {}).get("__file__")).startswith(str(root))
    }
    found = [importlib.import_module(module)]
    for each in found:  # which grows
        for value in list(vars(each).values()):
            is_definition = inspect.isfunction(value) or issubclass(type(value), type)
            home = loaded.get(value.__module__) if is_definition else value
            if type(home) is ModuleType and home.__name__ in loaded and home not in found:
                found.append(home)
    package = module.partition(".")[0]
    found += [m for n, m in loaded.items() if n.startswith(f"{package}.") and m not in found]
    return found[:_MOST_MODULES]


def _caches(module: ModuleType) -> list[Any]:
    values = list(vars(module).values())
    classes = [value for value in values if issubclass(type(value), type)]
    values += [member for kind in classes for member in vars(kind).values()]
    cached = type(compiled)
    return [value for value in values if type(value) is cached]
