"""Running one case against the module, and the imports that it needs to run elsewhere."""

import ast
import builtins
import contextlib
import functools
import importlib
import io
import sys
from dataclasses import dataclass
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from pytest_lats.worker.alarm import cpu_limit
from pytest_lats.worker.suite.cases import Case, comparison
from pytest_lats.worker.values.effects import CASE_FILE
from pytest_lats.worker.values.source import spell


@dataclass(frozen=True)
class Attempt:
    value: Any = None
    error: BaseException | None = None
    in_setup: bool = False
    printed: str = ""


class Bench:
    def __init__(self, module: str) -> None:
        self.module = importlib.import_module(module)
        top = module.partition(".")[0]
        # What a doctest would see, and the classes that spelt values have mentioned since.
        self.names: dict[str, Any] = {top: sys.modules[top], **vars(self.module)}
        classes = [value for value in self.names.values() if isinstance(value, type)]
        members = [*self.names.values(), *(m for kind in classes for m in vars(kind).values())]
        self._caches = [m for m in members if type(m) is functools._lru_cache_wrapper]

    def attempt(self, case: Case, seconds: float, expression: str | None = None) -> Attempt:
        """Run the setup, then ``expression`` or else the case's call."""
        for cache in self._caches:  # or a second run would reach none of the code
            cache.cache_clear()
        output = io.StringIO()
        scope = self.names | {"capsys": SimpleNamespace(readouterr=lambda: _captured(output))}
        in_setup = True
        try:
            exec(_compiled("\n".join(case.imports), "exec"), scope)
            setup, last = (
                _compiled("\n".join(case.setup), "exec"),
                _compiled(expression or case.call),
            )
            with contextlib.redirect_stdout(output), cpu_limit(seconds):
                exec(setup, scope)
                in_setup = False
                value = eval(last, scope)
        except BaseException as error:  # SystemExit and the alarm too
            return Attempt(error=error, in_setup=in_setup)
        return Attempt(value, printed=output.getvalue())

    def check(self, case: Case, seconds: float) -> Attempt:
        """Run the case as its test would. The value says whether it passes."""
        made = self.attempt(case, seconds, _assertion(case.call, case.expected))
        if case.expected is not None:
            return Attempt(made.value is True, made.error)
        kinds = [kind.__name__ for kind in type(made.error).__mro__]
        fits = str(case.raises).rpartition(".")[2] in kinds and not made.in_setup
        return Attempt(fits and case.message in str(made.error), made.error)

    def prepare(self, case: Case) -> None:
        """Compile the case now, so that no forked process has to."""
        for statements in (case.imports, case.setup):
            _compiled("\n".join(statements), "exec")
        _compiled(_assertion(case.call, case.expected))

    def describe(self, made: Attempt) -> str:
        """What happened, in a form that can be compared between processes."""
        if made.error:
            return f"raises {type(made.error).__name__}: {made.error}"
        return spell(made.value, self.names, roughly=True) or f"a {type(made.value).__name__}"

    def imports(self, case: Case) -> tuple[str, ...] | None:
        """One statement for each name that the case uses, or None if a name has no source."""
        code = "\n".join([*case.setup, case.call, case.expected or "", case.raises or ""])
        found = [n for n in ast.walk(ast.parse(code)) if isinstance(n, ast.Name | ast.arg)]
        used = {n.id for n in found if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        used -= {n.id for n in found if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        used -= {n.arg for n in found if isinstance(n, ast.arg)} | {"capsys"}
        given = {line.split()[-1].partition(".")[0]: line for line in case.imports}
        statements = []
        for name in sorted(used):
            if name in given or name in ("pytest", "asyncio"):
                statements.append(given.get(name, f"import {name}"))
            elif name in self.names:
                statements.append(self._import(name))
            elif not hasattr(builtins, name):
                return None
        return tuple(statements)

    def _import(self, name: str) -> str:
        value = self.names[name]
        if isinstance(value, ModuleType):
            return f"import {value.__name__}" + (f" as {name}" if value.__name__ != name else "")
        home = str(getattr(value, "__module__", ""))
        if getattr(sys.modules.get(home), name, None) is not value:
            home = self.module.__name__
        public = home.partition("._")[0].lstrip("_")  # pathlib._local is pathlib to its users
        exported = getattr(sys.modules.get(public), name, None) is value
        return f"from {public if exported else home} import {name}"


def _captured(output: io.StringIO) -> SimpleNamespace:
    return SimpleNamespace(out=output.getvalue())


@functools.cache
def _assertion(call: str, expected: str | None) -> str:
    return call if expected is None else f"True if {comparison(call, expected)} else False"


@functools.cache
def _compiled(source: str, mode: str = "eval") -> CodeType:
    code: CodeType = compile(source, CASE_FILE, mode, dont_inherit=True)
    return code
