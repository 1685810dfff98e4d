"""What comes back from running code in the runner."""

import errno
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from pytest_lats.compat import StrEnum

Lines = Mapping[str, frozenset[int]]  # executed lines, by path within the project
_Event = TypeVar("_Event")

# Python writes an OSError's number into its message, which clients and child processes pass on.
# A ConnectionError that a test raises on purpose has none.
_ERROR_NUMBER = re.compile(r"\[(?:Errno|WinError) (-?\d+)\]")
_NO_SERVER = {errno.ECONNREFUSED, errno.ENETUNREACH, errno.EHOSTUNREACH, errno.ETIMEDOUT}
_DENIED = {errno.EACCES, errno.EROFS}  # by Landlock or the guard, or by a read-only mount
OPT_OUTS = (
    "if it needs more than the sandbox gives, see --lats-allow-network and --lats-allow-write"
)


class Ending(StrEnum):
    """That a run finished, or what cut it short."""

    FINISHED = "finished"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    PROCESSES = "processes"
    OUTPUT = "output"
    CRASHED = "crashed"


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    XFAILED = "xfailed"


@dataclass(frozen=True)
class Frame:
    path: str  # relative to the project's root, or absolute outside it
    line: int
    function: str


@dataclass(frozen=True)
class Failure:
    kind: str  # the exception's class; "Timeout" for a hang
    message: str
    frames: tuple[Frame, ...] = ()  # outermost first
    # What an ImportError, AttributeError or NameError looked for: (module or path, qualname).
    missing: tuple[str, str] | None = None
    output: str = ""  # an excerpt of what the test printed
    is_warning: bool = False  # a warning that a filter turned into an error
    causes: str = ""  # the messages of the exceptions that led to this one
    then_hangs: bool = False  # the test was run on past this failed check, and never finished

    @property
    def found_no_server(self) -> bool:
        # A failed lookup of a host's name has a negative number, except on macOS and Windows.
        if "socket.gaierror" in self._text:
            return True
        return any(number in _NO_SERVER or number < 0 for number in self._error_numbers)

    @property
    def may_be_confinement(self) -> bool:
        # A driver that is written in C gives no number, but the system's text for it.
        if any(os.strerror(number) in self._text for number in _NO_SERVER):
            return True
        return self.found_no_server or not _DENIED.isdisjoint(self._error_numbers)

    @property
    def _text(self) -> str:
        return f"{self.message}\n{self.causes}"

    @property
    def _error_numbers(self) -> list[int]:
        return [int(number) for number in _ERROR_NUMBER.findall(self._text)]


@dataclass(frozen=True)
class Check:
    text: str
    passed: bool
    message: str = ""  # why it failed; empty where it was not reached


@dataclass(frozen=True)
class Outcome:
    """One test, or a file that could not be collected, whose id is then its path."""

    id: str
    status: Status
    checks: tuple[Check, ...] = ()  # empty for a test with no place that checks
    failure: Failure | None = None
    seconds: float = 0.0
    collected: bool = True
    marked: bool = False  # skipped or xfailed by a mark, so not by the code under test
    place: Frame | None = None  # where it is defined; with no function for a doctest or the like
    # The rest is filled only where coverage was asked for.
    lines: Lines = field(default_factory=dict)
    unset_variables: tuple[str, ...] = ()  # that the project looked up and did not find
    files_seen: tuple[str, ...] = ()  # existing files that it opened or checked, as in Frame.path
    files_written: tuple[str, ...] = ()  # those that it created or opened for writing

    @property
    def hangs(self) -> bool:
        if self.failure is None:
            return False
        return self.failure.kind == "Timeout" or self.failure.then_hangs


@dataclass(frozen=True)
class Run:
    ending: Ending
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    events: tuple[object, ...] = ()  # what a probe emitted, up to the ending
    exit_status: int | None = None
    seconds: float = 0.0
    output: str = ""  # the end of what the process printed
    import_lines: Lines = field(default_factory=dict)  # executed outside any test
    files_seen: frozenset[str] = frozenset()  # by any test or import, where coverage was asked for
    coverage_gap: str = ""  # a sentence, where some lines could not be recorded
    coverage_shortfall: str = ""  # a sentence, where pytest-cov's threshold failed a verification

    def having(self, status: Status) -> list[str]:
        return [test for test, outcome in self.outcomes.items() if outcome.status == status]

    def events_of(self, kind: type[_Event]) -> list[_Event]:
        return [event for event in self.events if isinstance(event, kind)]
