"""Failures that no edit to the code under test can mend, as their errors alone show."""

import re
from pathlib import PurePath

from pytest_lats.errors import LatsError
from pytest_lats.executors.project import Project
from pytest_lats.tasks.sources import Sources
from pytest_lats.tasks.unwritten.intent import Intent, message_of
from pytest_lats.tasks.unwritten.missing import why_not_importable
from pytest_lats.tasks.unwritten.stubs import Stubs
from pytest_lats.worker.outcomes import Failure, Outcome

_SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")
# The words of database drivers and other clients that report no errno.
_NO_SERVICE = re.compile(
    r"connection to server (at|on) .* failed|could not (connect to server|translate host name)"
    r"|Can't connect to (local )?(MySQL )?server|Error -?\d+ connecting to \S+|NoBrokersAvailable"
    r"|ServerSelectionTimeoutError|Cannot connect to the Docker daemon|Connect call failed"
    r"|Error while fetching server API version"
)


def find_obstacle(outcome: Outcome, sources: Sources, stubs: Stubs, project: Project) -> str | None:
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
        why_not_importable(failure, sources, project)
        or _missing_service(failure, sources)
        or _missing_program(failure)
        or _unusable_file(outcome, failure, sources)
        or _calls_withdrawn(outcome, failure, sources, stubs)
    )


def _missing_service(failure: Failure, sources: Sources) -> str | None:
    raised_by_library = bool(failure.frames) and failure.frames[-1].path not in sources
    if failure.found_no_server or (raised_by_library and _NO_SERVICE.search(failure.message)):
        return (
            f"It cannot reach a server ({first_line(failure)}): start that, and pass "
            "--lats-allow-network if it runs outside the tests."
        )
    return None


def _missing_program(failure: Failure) -> str | None:
    in_subprocess = any(PurePath(each.path).name == "subprocess.py" for each in failure.frames[-1:])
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
    """Where the project's own code is the caller, that caller is there to be repaired."""
    target = stubs.stopped_at(outcome)
    if target is None or stubs.intent(target) is not Intent.WITHDRAWN:
        return None
    if any(sources.is_project_code(frame.path) for frame in failure.frames[:-1]):
        return None
    message = message_of(stubs.all[target])
    quoted = f" ({message!r})" if message else ""
    return (
        f"It calls {target.name}, which is left unwritten on purpose{quoted}: update the test, "
        f"or pass --lats-target={target} to have that written."
    )


def first_line(failure: Failure) -> str:
    line = failure.message.partition("\n")[0]
    return line if len(line) <= 160 else f"{line[:157]}..."
