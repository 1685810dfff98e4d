"""Several versions of one function, loaded side by side in the confined child and called."""

import dis
import importlib
import importlib.util
import inspect
import itertools
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from pytest_lats.worker.alarm import Timeout, cpu_limit
from pytest_lats.worker.released_challenge.recording import Frozen
from pytest_lats.worker.values.inputs import literal

_MOST_ITEMS = 500  # taken from an iterator, which may be endless
_WRITING = os.O_WRONLY | os.O_RDWR
_EFFECTS = (
    *("os.remove", "os.rmdir", "os.rename", "os.mkdir", "os.link", "os.symlink", "os.truncate"),
    *("os.chmod", "os.chown", "os.utime", "os.kill", "os.system", "os.exec", "os.fork"),
    *("os.spawn", "os.posix_spawn", "shutil.", "subprocess.", "sqlite3.connect", "webbrowser."),
    *("socket.connect", "socket.bind", "socket.send", "socket.getaddrinfo"),
)


class _Effect(BaseException):
    """Stops a call that would act on the world with an argument that no test chose."""


@dataclass(frozen=True)
class Reply:
    """What one call did. ``key`` is equal for equal behaviour, also across programs."""

    how: str  # returned, refused (by a raise of its own), crashed, hung, acted or skipped
    key: str = ""
    shown: str = ""  # the value, or the exception's class
    source: str | None = None  # of a plain value
    kinds: tuple[str, ...] = ()  # the names of the value's classes
    seconds: float = 0.0

    @property
    def returned(self) -> bool:
        return self.how == "returned"


class Guard:
    """Refuses writes, processes and connections during a call, even with no sandbox around."""

    def __init__(self) -> None:
        self.active = False
        sys.dont_write_bytecode = True  # A lazy import is no effect.
        sys.addaudithook(self._audit)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if self.active and (event.startswith(_EFFECTS) or (event == "open" and args[2] & _WRITING)):
            raise _Effect


class Program:
    """``sources`` maps the name of each module that differs to its path and its text."""

    def __init__(
        self, sources: Mapping[str, tuple[str, str]], module: str, qualname: str, guard: Guard
    ) -> None:
        self._guard = guard
        self._modules: dict[str, ModuleType] = {}
        for name, (path, text) in sources.items():
            spec = importlib.util.spec_from_file_location(name, os.path.abspath(path))  # noqa: PTH100
            assert spec is not None
            if "." in name:
                importlib.import_module(name.rpartition(".")[0])
            self._modules[name] = importlib.util.module_from_spec(spec)
            code = compile(text.encode("latin-1"), str(spec.origin), "exec", dont_inherit=True)
            with self.installed():
                exec(code, vars(self._modules[name]))
        self.module = self._modules[module]
        self.function = _resolve(self.module, qualname)
        self._is_method = "." in qualname

    @contextmanager
    def installed(self) -> Iterator[None]:
        previous = {name: sys.modules[name] for name in self._modules if name in sys.modules}
        sys.modules.update(self._modules)
        try:
            yield
        finally:
            sys.modules.update(previous)

    @contextmanager
    def running(self, seconds: float) -> Iterator[None]:
        self._guard.active = True
        try:
            with self.installed(), cpu_limit(seconds):
                yield
        finally:
            self._guard.active = False

    def call(self, call: Frozen, seconds: float) -> Reply:
        try:
            with self.installed():
                args, kwargs = call.thaw()
        except Exception:
            return Reply("skipped")
        began = time.process_time()
        try:
            with self.running(seconds):
                value = self.function(*args, **kwargs)
                kinds = tuple(kind.__name__ for kind in type(value).__mro__)
                source = literal(value)
                value = _drained(value)
                # What a method or a procedure does is in its arguments afterwards.
                state = describe((args, kwargs)) if value is None or self._is_method else ""
                shown = describe(value)
        except (Timeout, MemoryError):
            return Reply("hung", "hung")
        except _Effect:
            return Reply("acted")
        except BaseException as error:
            name = type(error).__name__
            return Reply("refused" if self._raised(error) else "crashed", f"raises {name}", name)
        return Reply("returned", shown + state, shown, source, kinds, time.process_time() - began)

    def unread(self) -> set[str]:
        """The parameters that the function never looks at."""
        code = self.function.__code__
        read = set(code.co_cellvars)
        for step in dis.get_instructions(code):
            if "LOAD_FAST" in step.opname:
                read.update(step.argval if isinstance(step.argval, tuple) else [step.argval])
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        excused = self._is_method or "locals" in code.co_names  # An override has no choice.
        return set() if excused else {name for name in names if name[0] != "_"} - read

    def _raised(self, error: BaseException) -> bool:
        """Whether a ``raise`` or ``assert`` in the project's own code is behind the error."""
        last = error.__traceback__
        while last is not None and last.tb_next is not None:
            last = last.tb_next
        if last is None:
            return False
        package = last.tb_frame.f_globals.get("__name__", "").partition(".")[0]
        step = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
        return step == "RAISE_VARARGS" and package == self.module.__name__.partition(".")[0]


def describe(value: Any, depth: int = 0) -> str:
    """Text that is the same for equal values, free of addresses, order in sets and rounding."""
    if depth > 8:
        return "..."
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{round(value, 12) + 0:.9g}"
    if isinstance(value, int) and value.bit_length() > 4000:  # str() refuses a huge one.
        return hex(value)
    if isinstance(value, dict):
        pairs = (f"{describe(k, depth + 1)}: {describe(v, depth + 1)}" for k, v in value.items())
        return "{" + ", ".join(sorted(pairs)) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        items = [describe(item, depth + 1) for item in value]
        if isinstance(value, set | frozenset):
            return "{" + ", ".join(sorted(items)) + "}"
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(items))
    if isinstance(value, type):
        return value.__name__
    if inspect.isroutine(value):
        return "a function"
    if inspect.getattr_static(value, "__repr__") is vars(object)["__repr__"]:
        return f"{type(value).__name__}({describe(value.__getstate__(), depth + 1)})"
    return repr(value)


def _drained(value: Any) -> Any:
    if inspect.iscoroutine(value):
        import asyncio

        return asyncio.run(value)
    return list(itertools.islice(value, _MOST_ITEMS)) if isinstance(value, Iterator) else value


def _resolve(module: ModuleType, qualname: str) -> FunctionType:
    """The function under its decorators, since that is where its arguments were recorded."""
    found: Any = module
    for part in qualname.split("."):
        accessor = {"setter": "fset", "getter": "fget", "deleter": "fdel"}.get(part, part)
        found = getattr(found, accessor) if isinstance(found, property) else vars(found)[part]
    for inner in ("__func__", "fget", "func"):
        with suppress(AttributeError):
            found = getattr(found, inner)
    found = inspect.unwrap(found)
    if not isinstance(found, FunctionType) or found.__code__.co_name not in qualname.split("."):
        raise LookupError(qualname)
    return found
