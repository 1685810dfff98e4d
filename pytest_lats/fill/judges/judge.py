"""What a task's judge decides: a winner, or why a candidate that passes is none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pytest_lats.fill.evaluation import Evaluation
from pytest_lats.judge.challenge.findings import Finding
from pytest_lats.judge.verify import Verification
from pytest_lats.patch.patch import Patch
from pytest_lats.result import Verdict
from pytest_lats.search.tree import Node

Nodes = Sequence[Node[Evaluation]]


@dataclass(frozen=True)
class Winner:
    node: Node[Evaluation]
    patch: Patch
    verification: Verification
    verdict: Verdict
    reason: str
    evidence: tuple[str, ...] = ()
    finding: Finding = field(default_factory=Finding)
    others: tuple[Patch, ...] = ()  # that pass too, best first


@dataclass(frozen=True)
class SetAside:
    reason: str
    verdict: Verdict = Verdict.PARTIAL  # or SUSPECT
    finding: Finding = field(default_factory=Finding)
    may_be_intended: bool = False  # a large model may answer it with INTENDED


class Judge(Protocol):
    set_aside: dict[Node[Evaluation], SetAside]
    doubts: dict[Node[Evaluation], str]  # which do not keep a node from winning
    distrusts_edits: bool  # the tests are too weak for any small edit to be believed

    def is_over(self, nodes: Nodes, answers: int) -> bool:
        """Whether to stop, after this many answers from the model."""

    def conclude(self, nodes: Nodes) -> Winner | None:
        """Raises Stop only if there is no verified winner."""
