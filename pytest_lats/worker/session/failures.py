"""Turn an exception, where it was raised, into data that can cross to the controller."""

import os
import re
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from subprocess import CalledProcessError
from types import FrameType, ModuleType

from pytest_lats.worker.alarm import Timeout
from pytest_lats.worker.outcomes import Failure, Frame
from pytest_lats.worker.session.paths import CopyPaths

MAX_MESSAGE = 4000  # characters, or about a thousand tokens of a prompt
_MAX_FRAMES = 60  # a RecursionError has a thousand, and only both ends say anything
_MAX_CAUSES = 8  # an HTTP client wraps a socket's error in three or four others
_OUR_FOLDER = str(Path(__file__).parents[2]) + os.sep
# A traceback that a child process printed.
_PRINTED_FRAME = re.compile(r'File "([^"\n]+)", line (\d+), in (\S+?)(?:\\n|\s)')


def message_of(error: BaseException) -> str:
    error = _unwrapped(error)
    if hasattr(error, "example") and hasattr(error, "got"):  # doctest.DocTestFailure
        return f"Expected:\n{error.example.want}Got:\n{error.got}"[:MAX_MESSAGE]
    return excerpt("".join(traceback.format_exception_only(error)).strip(), MAX_MESSAGE)


def excerpt(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit * 2 // 3]}\n[...]\n{text[-(limit // 3) :]}"


def describe(error: BaseException, paths: CopyPaths, printed: str = "") -> Failure:
    """``printed`` is what the test sent to stderr."""
    error = _unwrapped(error)
    walked = walk(error)
    places = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in walked]
    message = message_of(error)
    places += _PRINTED_FRAME.findall(f"{message} {getattr(error, 'stderr', '')}")
    if isinstance(error, CalledProcessError) and not error.stderr:
        places += _PRINTED_FRAME.findall(f"{error.output} {printed}")
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 0, "<module>"))
    # Drop pytest's own frames at the start, and ours at the end.
    first = next((n for n, place in enumerate(places) if paths.holds(place[0])), 0)
    frames = [
        Frame(paths.relative(path), int(line or 0), name)
        for path, line, name in places[first:]
        if not path.startswith(_OUR_FOLDER)
    ]
    if len(frames) > _MAX_FRAMES:
        frames[_MAX_FRAMES // 2 : -_MAX_FRAMES // 2] = []
    missing = _missing(error, walked[-1][0].f_globals if walked else {})
    return Failure(
        kind=type(error).__name__,
        message=paths.shorten(message),
        frames=tuple(frames),
        missing=(paths.relative(missing[0]), missing[1]) if missing else None,
        is_warning=isinstance(error, Warning),
        causes=paths.shorten(_causes(error)),
        then_hangs=isinstance(error.__context__, Timeout),
    )


def walk(error: BaseException) -> list[tuple[FrameType, int]]:
    """Each frame of the traceback, with its line, as they were when the error was first raised.

    The tally raises a test's first failure again at its end. That adds the test's frame once more,
    at the test's first line, which would hide how far the test got.
    """
    walked = list(traceback.walk_tb(error.__traceback__))
    last_at = {frame: at for at, (frame, _) in enumerate(walked)}
    kept = []
    for at, (frame, line) in enumerate(walked):
        is_repeated = at < last_at[frame]
        if not (is_repeated and walked[at + 1][0].f_code.co_filename.startswith(_OUR_FOLDER)):
            kept.append((frame, line))
    return kept


def _causes(error: BaseException) -> str:
    messages: list[str] = []
    cause = error.__cause__ or error.__context__
    while cause is not None and len(messages) < _MAX_CAUSES:
        messages.append(excerpt(message_of(cause), MAX_MESSAGE // _MAX_CAUSES))
        cause = cause.__cause__ or cause.__context__
    return "\n".join(messages)


def _unwrapped(error: BaseException) -> BaseException:
    """Look through the wrappers of pytest, doctest and Hypothesis."""
    kind = type(error).__name__
    if kind in ("CollectError", "ConftestImportFailure") and error.__cause__:
        return _unwrapped(error.__cause__)
    if kind == "MultipleDoctestFailures":
        return _unwrapped(vars(error)["failures"][0])
    if kind == "UnexpectedException" and hasattr(error, "exc_info"):
        return _unwrapped(error.exc_info[1])
    if any(each.__name__ == "BaseExceptionGroup" for each in type(error).__mro__):
        return _unwrapped(error.args[1][0])
    return error


def _missing(error: BaseException, scope: Mapping[str, object]) -> tuple[str, str] | None:
    if isinstance(error, ModuleNotFoundError) and error.name:
        return error.name, ""
    if isinstance(error, ImportError):
        named = re.match(r"cannot import name '(\w+)' from '", str(error))
        return (error.path or error.name or "", named[1]) if named else None
    if isinstance(error, NameError) and error.name and not isinstance(error, UnboundLocalError):
        return str(scope.get("__file__", "")), error.name
    if isinstance(error, AttributeError) and error.name:
        owner = error.obj
        if isinstance(owner, ModuleType):
            return vars(owner).get("__file__") or owner.__name__, error.name
        owner = owner if isinstance(owner, type) else type(owner)
        file = getattr(sys.modules.get(owner.__module__), "__file__", None)
        return file or owner.__module__, f"{owner.__qualname__}.{error.name}"
    return None
