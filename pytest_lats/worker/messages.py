"""What a worker process and the executor that started it say to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pytest_lats.worker.outcomes import Ending, Lines

# To the worker.


@dataclass(frozen=True)
class Setup:
    """The user's command, with every path into the project pointed at the copy."""

    root: str  # of the copy
    origin: str  # the root of the user's own tree
    folder: str
    users_rootdir: str  # node ids are relative to it; it may lie outside the project
    suite_folder: str
    args: tuple[str, ...]
    environ: Mapping[str, str | None]  # what changes once the worker has started; None unsets
    sys_path: tuple[str, ...]
    events_file: str
    warm: bool
    megabytes: int
    network: bool
    own_folders: tuple[str, ...]  # the one that holds the copy, and the temporary one
    allowed_paths: tuple[str, ...]  # --lats-allow-write


@dataclass(frozen=True)
class Preload:
    modules: tuple[str, ...]


@dataclass(frozen=True)
class Stranger:
    """What a worker must know to tell the private from the public."""

    ignored: tuple[str, ...]  # the project's files that git ignores
    public_text_file: str  # holds the text of those that it does not


@dataclass(frozen=True)
class Start:
    request: bytes  # an encoded RunRequest; decoding imports its probe, so only the fork does
    timeout: float
    instrument: bool  # count checks; a verification does not
    list_imports: bool = False
    import_folders: tuple[str, ...] = ()  # what sys.path needs where pytest does not run
    stranger: Stranger | None = None


# From the worker.


@dataclass(frozen=True)
class Confinement:
    """What the kernel enforces. The guard is in force everywhere."""

    limits_writes: bool = False
    blocks_network: bool = False
    has_namespaces: bool = False
    has_own_shm: bool = False
    why_no_namespaces: str = ""  # on Linux: the cause, and any remedy


@dataclass(frozen=True)
class Ready:
    """The answer to ``Setup`` and to ``Preload``."""

    confinement: Confinement
    forks: bool
    has_imported_project: bool


@dataclass(frozen=True)
class Ended:
    """The answer to ``Start``."""

    broken_limit: Ending | None


# From a run, through the events file, beside each test's Outcome.


@dataclass(frozen=True)
class Began:
    pass


@dataclass(frozen=True)
class TestStarted:
    id: str


@dataclass(frozen=True)
class Probed:
    event: object


@dataclass(frozen=True)
class Trace:
    """The fields of an ``Outcome`` that only a coverage run fills."""

    lines: Lines = field(default_factory=dict)
    unset_variables: tuple[str, ...] = ()
    files_seen: tuple[str, ...] = ()
    files_written: tuple[str, ...] = ()


@dataclass(frozen=True)
class Covered:
    by_test: Mapping[str, Trace] = field(default_factory=dict)
    at_import: Trace = Trace()
    gap: str = ""


@dataclass(frozen=True)
class UnderThreshold:
    message: str  # pytest-cov has failed the session


@dataclass(frozen=True)
class OutsideModules:
    modules: tuple[str, ...]  # from outside the project, and so safe to preload


@dataclass(frozen=True)
class PytestCrashed:
    message: str


@dataclass(frozen=True)
class ProbeCrashed:
    traceback: str


@dataclass(frozen=True)
class Exited:
    status: int
