"""Notice a call that depends on the world outside, or acts on it.

An input that no person chose must not write a file or reach a server, even with no sandbox around.
And a generated test will run on other machines and other days, so one that reads the clock is of
no use. Only code that runs below a frame compiled as ``CASE_FILE`` is watched.
"""

import functools
import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

CASE_FILE = "<case>"

CLOCK, CHANCE, ADDRESS = "the clock", "chance", "the process or its environment"
FILES, OUTSIDE = "files", "the network or another program"

_AUDITED = {
    **dict.fromkeys(("open", "os", "shutil", "tempfile", "glob", "pathlib", "sqlite3"), FILES),
    **dict.fromkeys(("socket", "subprocess", "webbrowser", "urllib", "http"), OUTSIDE),
}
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

_READING = ("os.listdir", "os.scandir", "os.walk", "glob.glob", "pathlib.Path.glob")

_watching: list[tuple[set[str], bool]] = []  # what was seen, and whether files may be read


class Refused(BaseException):
    """Raised in place of an action on files or the network."""


@contextmanager
def watch(*, closely: bool, may_read: bool = False) -> Iterator[set[str]]:
    """Collects what the block depended on. ``closely`` is slower, and sees the clock and chance."""
    _install()
    seen: set[str] = set()
    _watching.append((seen, may_read))
    if closely:
        sys.setprofile(_profile)
    try:
        yield seen
    finally:
        sys.setprofile(None)
        _watching.pop()


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    kind = _AUDITED.get(event.partition(".")[0]) if _watching else None
    if kind is None or event == "socket.__new__":  # An event loop makes a pair for itself.
        return
    _, may_read = _watching[-1]
    if may_read and _only_reads(event, args):
        return
    if _note(kind, sys._getframe(1)):
        raise Refused(kind)


def _only_reads(event: str, args: tuple[Any, ...]) -> bool:
    if event == "open":
        return not args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    return event.startswith(_READING)


def _profile(frame: FrameType, event: str, called: Any) -> None:
    if event == "c_call":
        owner, name = getattr(called, "__self__", None), called.__name__
        if name in _BUILT_IN and _owner_name(owner) in _SYSTEM:
            if _package(frame) != "asyncio":
                _note(_BUILT_IN[name], frame)
        elif owner is random.random.__self__:  # type: ignore[attr-defined]
            _note(CHANCE, frame)
        elif called is hash and frame.f_code.co_name != "__hash__":
            _note(ADDRESS, frame)
    elif event == "call":
        name, module = frame.f_code.co_name, frame.f_globals.get("__name__")
        if module == "random" and name == "seed" and frame.f_locals.get("a") is None:
            _note(CHANCE, frame)
        elif module == "os" and frame.f_locals.get("self") is os.environ:
            _note(ADDRESS, frame)


def _owner_name(owner: object) -> str:
    return getattr(owner, "__name__", type(owner).__name__)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _note(kind: str, frame: FrameType | None) -> bool:
    while frame and frame.f_code.co_filename != CASE_FILE:
        if _package(frame) in _HARMLESS or (kind == ADDRESS and _package(frame) == "asyncio"):
            return False
        frame = frame.f_back
    if frame:
        _watching[-1][0].add(kind)
    return frame is not None
