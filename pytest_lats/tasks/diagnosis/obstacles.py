"""Failures that no edit to the code under test can mend, as their errors alone show."""

import re
import sys
from itertools import takewhile
from pathlib import Path

from pytest_lats.errors import LatsError
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.unwritten.intent import Intent, message_of
from pytest_lats.tasks.unwritten.missing import why_not_importable
from pytest_lats.tasks.unwritten.stubs import Stubs
from pytest_lats.worker.outcomes import Failure, Outcome

_SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")
_LONGEST = 160  # characters of an error that is quoted within a sentence


def find_obstacle(outcome: Outcome, sources: Sources, stubs: Stubs) -> str | None:
    """What was found and what to do about it."""
    failure = outcome.failure
    if failure is None:
        return None
    if failure.kind == "FixtureLookupError":
        return (
            "It asks for a fixture that does not exist, and tests are never edited: "
            "define the fixture, or install the plugin that has it."
        )
    return (
        why_not_importable(failure, sources)
        or _tests_own_slip(failure, sources)
        or _left_outside(outcome, failure)
        or _missing_service(failure, sources)
        or _missing_program(failure)
        or _unusable_file(outcome, failure, sources)
        or _calls_withdrawn(outcome, failure, sources, stubs)
    )


def _tests_own_slip(failure: Failure, sources: Sources) -> str | None:
    """The test asks for a name that neither it nor a library has, by no fault of the code."""
    frames = [frame for frame in failure.frames if frame.path in sources]
    if not failure.missing or not frames or any(sources.editable(each.path) for each in frames):
        return None
    (home, name), asker = failure.missing, frames[-1]
    if "." in name or any(sources.is_project_code(frame.path) for frame in frames):
        return None  # an object that lacks an attribute may have come from the code
    if home in sources:
        may_get_it = sources.is_project_code(home) or "*" in sources.outline(home).imports
    else:
        may_get_it = not Path(home).is_absolute() and home not in sys.stdlib_module_names
    if may_get_it:
        return None
    return (
        f"It fails in its own code, on `{sources.line(asker.path, asker.line).strip()}` in "
        f"{asker.path}, line {asker.line} ({first_line(failure)}): correct that line."
    )


def _left_outside(outcome: Outcome, failure: Failure) -> str | None:
    """No trial may remove a file outside the project, so only the error can tell."""
    for path in outcome.files_seen if failure.kind == "FileExistsError" else ():
        is_named = re.search(rf"{re.escape(path)}(?![\w./\\-])", failure.message)
        if is_named and Path(path).is_absolute():
            return (
                f"It fails because {path} exists, which was there before it ran: delete that if "
                "an earlier run left it, and have the test write under tmp_path."
            )
    return None


def _missing_service(failure: Failure, sources: Sources) -> str | None:
    # Some clients report no errno. PEP 249 gives database drivers one error for this.
    in_library = list(takewhile(lambda frame: frame.path not in sources, reversed(failure.frames)))
    is_connecting = any(frame.function.lower() == "connect" for frame in in_library)
    client_gave_up = (is_connecting and failure.kind == "OperationalError") or (
        in_library and "ConnectionError:" in f"{failure.message} {failure.causes}"
    )
    if failure.found_no_server or client_gave_up:
        return (
            f"It cannot reach a server ({first_line(failure)}): start that, and pass "
            "--lats-allow-network if it runs outside the tests."
        )
    return None


def _missing_program(failure: Failure) -> str | None:
    in_subprocess = any(Path(each.path).name == "subprocess.py" for each in failure.frames[-1:])
    program = re.fullmatch(r"FileNotFoundError: .*: '([\w+-]+)'", failure.message)
    if in_subprocess and program:
        return f"It starts {program[1]}, which was not found: install that, or put it on PATH."
    return None


def _unusable_file(outcome: Outcome, failure: Failure, sources: Sources) -> str | None:
    paths = list(outcome.lines)
    if failure.kind in _SYNTAX_ERRORS and failure.frames and failure.frames[-1].path in sources:
        last = failure.frames[-1]
        if sources.fault(last.path) and not sources.is_project_code(last.path):
            return f"{last.path} is not valid Python (line {last.line}); correct it first."
        paths.append(last.path)
    for path in filter(sources.editable, paths):
        try:
            _ = sources[path].text
        except LatsError as error:  # it is too large, or cannot be decoded
            return str(error)
    return None


def _calls_withdrawn(
    outcome: Outcome, failure: Failure, sources: Sources, stubs: Stubs
) -> str | None:
    """Where the caller may be edited, it is there to be repaired."""
    target = stubs.stopped_at(outcome)
    if target is None or stubs.intent(target) is not Intent.WITHDRAWN:
        return None
    if any(sources.editable(frame.path) for frame in failure.frames[:-1]):
        return None
    message = message_of(stubs.all[target])
    return (
        f"It calls {target.name}, which is left unwritten on purpose ({message!r}): update the "
        f"test, or pass --lats-target={target} to have that written."
    )


def first_line(failure: Failure) -> str:
    line = failure.message.partition("\n")[0]
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST - 3]}..."
