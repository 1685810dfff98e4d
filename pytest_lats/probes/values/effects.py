"""Notice a call that depends on the world outside, or acts on it.

An input that no person chose must not write a file or reach a server, even with no sandbox around.
And a generated test will run on other machines and other days, so one that reads the clock is of
no use. Only code that runs below a frame compiled as ``CASE_FILE`` is watched.
"""

import functools
import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

CASE_FILE = "<case>"

CLOCK, CHANCE, ADDRESS = "the clock", "chance", "the process or its environment"
FILES, OUTSIDE = "files", "the network or another program"

# By the first part of an audit event's name.
_AUDITED = {
    **dict.fromkeys(("open", "os", "shutil", "tempfile", "glob", "pathlib", "sqlite3"), FILES),
    **dict.fromkeys(("socket", "subprocess", "webbrowser", "urllib", "http"), OUTSIDE),
}
# Functions in C that raise no audit event, and the modules and classes that they must belong to.
_BUILT_IN = {
    **dict.fromkeys(("time", "time_ns", "monotonic", "monotonic_ns", "perf_counter"), CLOCK),
    **dict.fromkeys(("perf_counter_ns", "process_time", "localtime", "mktime", "sleep"), CLOCK),
    **dict.fromkeys(("now", "utcnow", "today", "astimezone", "fromtimestamp"), CLOCK),
    **dict.fromkeys(("getcwd", "stat", "lstat", "access", "readlink"), FILES),
    **dict.fromkeys(("getpid", "getuid", "uname", "cpu_count", "get_terminal_size"), ADDRESS),
    "urandom": CHANCE,
}
_SYSTEM = ("time", "posix", "nt", "date", "datetime")
# These look at files and the clock for their own ends, which do not reach the caller's result.
_HARMLESS = ("importlib", "logging", "warnings", "linecache", "gettext", "coverage", "zipimport")
_HARMLESS_FOR = {
    ADDRESS: ("asyncio", "tempfile", "_pytest", "pandas"),
    CHANCE: ("tempfile",),
    CLOCK: ("freezegun", "hypothesis"),  # which times the garbage collector
}

_READING = ("os.listdir", "os.scandir", "os.walk", "glob.glob", "pathlib.Path.glob")
_STATS = ("stat", "lstat", "access", "readlink")  # these raise no audit event
_ON_PATHS: tuple[str, ...] = ("open", "os.mkdir", "os.remove", "os.rmdir", "os.rename", "os.link")
_ON_PATHS += ("os.symlink", "os.chmod", "os.utime", "os.truncate", "os.chdir", "shutil.", *_READING)
# Each of these goes on to an event that names the real path, or changes only this process.
_INDIRECT = ("tempfile.", "sqlite3.connect/handle", "os.putenv", "os.unsetenv")


@dataclass(frozen=True)
class _Watch:
    seen: set[str]
    may_read: bool
    folder: Path | None
    variables: set[str] | None
    below: str


_watching: list[_Watch] = []


class Refused(BaseException):
    """Raised in place of an action on files or the network."""


@contextmanager
def watch(
    *,
    closely: bool,
    may_read: bool = False,
    folder: Path | None = None,
    variables: set[str] | None = None,
    below: str = CASE_FILE,
) -> Iterator[set[str]]:
    """Collects what the block depended on. ``closely`` is slower, and sees the clock and chance.

    Files in ``folder`` do not count. With ``variables``, the names that are looked up in the
    environment go there, and do not count either. Only code that the file ``below`` calls counts.
    """
    _install()
    current = _Watch(set(), may_read, folder, variables, below)
    _watching.append(current)
    stats = {name: getattr(os, name) for name in _STATS if closely and folder}
    for name, function in stats.items():
        setattr(os, name, functools.partial(_stat, function))
    if closely:
        sys.setprofile(_profile)
    try:
        yield current.seen
    finally:
        sys.setprofile(None)
        for name, function in stats.items():
            setattr(os, name, function)
        _watching.pop()


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    kind = _AUDITED.get(event.partition(".")[0]) if _watching else None
    if kind is None or event == "socket.__new__":  # An event loop makes a pair for itself.
        return
    current = _watching[-1]
    if current.may_read and _only_reads(event, args):
        return
    if current.variables is not None and event.startswith(_INDIRECT):
        return
    if event == "sqlite3.connect" and args[0] == ":memory:":
        return
    if current.folder and _stays_within(current.folder, event, args):
        return
    if event.startswith("os.") and not event.startswith(_ON_PATHS):
        kind = ADDRESS if event.endswith("env") else OUTSIDE
    if _note(kind, sys._getframe(1)):
        raise Refused(kind)


def _only_reads(event: str, args: tuple[Any, ...]) -> bool:
    if event == "open":
        return not args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    return event.startswith((*_READING, "os.chdir"))


def _stays_within(folder: Path, event: str, args: tuple[Any, ...]) -> bool:
    if not event.startswith((*_ON_PATHS, "sqlite3.connect")):
        return False
    two_paths = event.startswith(("os.rename", "os.link", "os.symlink", "shutil.c", "shutil.mo"))
    return all(_real(path).is_relative_to(folder) for path in args[: 2 if two_paths else 1])


def _real(path: Any) -> Path:
    if isinstance(path, int):
        path = f"/dev/fd/{path}"
    return Path(os.path.realpath(os.fsdecode("." if path is None else path)))


def _stat(function: Callable[..., Any], path: Any, *args: Any, **options: Any) -> Any:
    """Stands in for ``os.stat`` and its like, since a profiler does not see their arguments."""
    folder = _watching[-1].folder if _watching else None
    if folder and not isinstance(path, int):
        whole = Path(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100 (resolving would recurse)
        if not whole.is_relative_to(folder) and not folder.is_relative_to(whole):
            _note(FILES, sys._getframe(1))
    return function(path, *args, **options)


def _profile(frame: FrameType, event: str, called: Any) -> None:
    if event == "c_call":
        _note_built_in(frame, called)
    elif event == "call":
        name, module = frame.f_code.co_name, frame.f_globals.get("__name__")
        if module == "random" and name == "seed" and frame.f_locals.get("a") is None:
            _note(CHANCE, frame)
        elif module == "os" and frame.f_locals.get("self") is os.environ:
            _note_environment(frame)


def _note_built_in(frame: FrameType, called: Any) -> None:
    owner, name = getattr(called, "__self__", None), called.__name__
    if name in _BUILT_IN and _owner_name(owner) in _SYSTEM:
        if _package(frame) != "asyncio" and not _is_about_the_folder(frame, name):
            _note(_BUILT_IN[name], frame)
    elif owner is random.random.__self__:  # type: ignore[attr-defined]
        _note(CHANCE, frame)
    elif called is hash and frame.f_code.co_name != "__hash__":
        _note(ADDRESS, frame)


def _is_about_the_folder(frame: FrameType, name: str) -> bool:
    folder = _watching[-1].folder
    if folder is None:
        return False
    if name == "getcwd":
        return Path.cwd().is_relative_to(folder)
    return frame.f_code is _stat.__code__


def _note_environment(frame: FrameType) -> None:
    variables, key = _watching[-1].variables, frame.f_locals.get("key")
    if variables is None or not isinstance(key, str):
        _note(ADDRESS, frame)
    elif _is_watched(ADDRESS, frame):
        variables.add(key)


def _owner_name(owner: object) -> str:
    named = isinstance(owner, type | ModuleType)
    return str(getattr(owner, "__name__", "")) if named else type(owner).__name__


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _note(kind: str, frame: FrameType) -> bool:
    watched = _is_watched(kind, frame)
    if watched:
        _watching[-1].seen.add(kind)
    return watched


def _is_watched(kind: str, frame: FrameType | None) -> bool:
    """Whether the case is behind this frame, with no harmless package in between."""
    while frame and frame.f_code.co_filename != _watching[-1].below:
        package = _package(frame)
        if package in _HARMLESS or package in _HARMLESS_FOR.get(kind, ()):
            return False
        if frame.f_code is _audit.__code__:  # our own look at a path
            return False
        frame = frame.f_back
    return frame is not None
