"""What can be asked of a worker. The answer is an ``outcomes.Run``."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Protocol

from pytest_lats.patch.patch import Files

Emit = Callable[[object], None]  # takes an event: a frozen dataclass of worker/ or probes/


class Selection(Enum):
    """The tests to run, where they are not given by id."""

    USERS = "users"  # those that the user's own command selects
    WHOLE_SUITE = "whole-suite"
    NO_SESSION = "no-session"  # none: only the probe runs, with the project importable


class Probe(Protocol):
    """Code of ours that runs beside the tests: a frozen dataclass of worker/ or probes/."""

    def start(self, root: Path, emit: Emit) -> object:
        """Return a pytest plugin for the session, or do the work here if there is no session.

        ``root`` is the root of the private copy. What is emitted comes back in ``Run.events``.
        """


@dataclass(frozen=True)
class RunRequest:
    files: Files  # the files that differ from the project's, or are new
    tests: Sequence[str] | Selection  # node ids, files or folders, from pytest's rootdir
    timeout: float  # seconds for the whole run
    patience: float | None = None  # seconds of processor time for one test
    coverage: bool = False
    probe: Probe | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # set before any of the project loads
    removed: tuple[str, ...] = ()  # files or folders of the project that this run goes without
    # Run with another user's name and home, and with decoys in the environment, in ignored files
    # and in files outside the project. What then differs from a plain run is private.
    stranger: bool = False
