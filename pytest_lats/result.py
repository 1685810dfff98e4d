"""What a run found. The JSON report is these classes, field for field.

A diff is the patch's bytes, decoded as UTF-8 with ``surrogateescape``. Its paths are relative to
the project's root.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pytest_lats.compat import StrEnum


class Verdict(StrEnum):
    SOLVED = "solved"
    PLAUSIBLE = "plausible"
    SUSPECT = "suspect"
    PARTIAL = "partial"
    UNSOLVED = "unsolved"
    SKIPPED = "skipped"

    @property
    def applies(self) -> bool:
        return self in (Verdict.SOLVED, Verdict.PLAUSIBLE)


class TaskKind(StrEnum):
    STUB = "stub"
    CREATE = "create"
    REPAIR = "repair"
    DOCSTRING = "docstring"
    SUITE = "suite"
    CHECK = "check"


class Origin(StrEnum):
    """Where a candidate came from."""

    START = "start"
    MODEL = "model"
    EDIT = "edit"
    HOOK = "hook"
    DOCSTRING = "docstring"  # this and the next two are a suite's
    SEARCH = "search"
    HYPOTHESIS = "hypothesis"  # only in the reports of earlier releases


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_replies: int = 0
    cost: float | None = None  # dollars, where the price is known

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


@dataclass(frozen=True)
class CheckResult:
    test: str
    text: str
    passed: bool
    message: str = ""  # why it failed: what it got and what it wanted


@dataclass(frozen=True)
class ChangedResult:
    """An input on which a patch and the old code differ."""

    call: str  # such as `fee(3)`
    before: str  # such as `7` or `raises ValueError`
    after: str


@dataclass(frozen=True)
class Question:
    """An input on which two patches that pass differ. Only the user knows which is right."""

    call: str
    result: str  # with the task's diff: `gives 7` or `raises ValueError`
    other_result: str
    other_diff: str


@dataclass(frozen=True)
class NodeResult:
    id: int
    parent: int | None  # None for the root, which is the starting code
    reward: float
    visits: int
    value: float
    reflection: str = ""
    origin: Origin = Origin.MODEL
    note: str = ""  # what a small edit changed, or why the candidate was set aside
    tokens: int = 0  # spent on the task when this node was scored
    diff: str = ""
    checks: tuple[CheckResult, ...] = ()
    traceback: str = ""
    read: tuple[str, ...] = ()  # the requests that were answered on the way from its parent


@dataclass(frozen=True)
class Suspect:
    target: str
    score: float
    why: str


@dataclass(frozen=True)
class TaskResult:
    targets: tuple[str, ...]
    tests: tuple[str, ...]  # the tests that failed at the start
    verdict: Verdict
    reason: str
    reward: float = 0.0
    kind: TaskKind = TaskKind.STUB
    stop: str | None = None  # a StopReason, where there was a search
    diff: str = ""  # of the best candidate
    patch: str | None = None  # the separate patch of a partial or suspect candidate
    winner: int | None = None  # the node that the diff came from
    alternatives: tuple[str, ...] = ()  # diffs of the other passing candidates, best first
    evidence: tuple[str, ...] = ()  # what was verified, a sentence each
    warnings: tuple[str, ...] = ()  # what to look at in a patch that is offered
    changed_results: tuple[ChangedResult, ...] = ()
    read: tuple[str, ...] = ()  # every request that was answered, such as `READ: cart.py`
    suggested_tests: tuple[str, ...] = ()  # code, from the challenge
    suspects: tuple[Suspect, ...] = ()
    nodes: tuple[NodeResult, ...] = ()
    screened: int = 0  # small edits that were tried and did not become nodes
    tokens: int = 0
    seconds: float = 0.0
    details: Mapping[str, object] = field(default_factory=dict)  # a suite's figures
    question: Question | None = None  # that would settle a suspect patch
    # Of a partial task that is kept in the patch: the tests that run its code and still fail.
    unfinished: tuple[str, ...] = ()

    @property
    def is_in_patch(self) -> bool:
        return self.verdict.applies or bool(self.unfinished)


@dataclass(frozen=True)
class Checkout:
    """Where the project stood in git."""

    head: str
    prefix: str  # the project's root within the repository: "" or "folder/"


@dataclass(frozen=True)
class Result:
    model: str
    tasks: tuple[TaskResult, ...] = ()
    usage: Usage = Usage()
    diff: str = ""  # every solved and plausible task, verified together
    patch: str | None = None
    applied: bool = False
    strategy: str = "lats"
    confinement: str = ""
    seconds: float = 0.0
    model_seconds: float = 0.0  # spent on replies, as first received
    notes: tuple[str, ...] = ()
    error: str | None = None  # a fault that ended the run early
    git: Checkout | None = None
    version: int = 1


@dataclass(frozen=True)
class Progress:
    """The state of the task under way."""

    task: str
    best_reward: float
    candidates: int
    tokens: int
    seconds: float
    passing: str = ""  # the diff of a candidate that passes and is being verified
