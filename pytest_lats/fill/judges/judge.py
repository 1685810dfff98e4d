"""What both judges share: a winner, and why a candidate that passes is none."""

from collections import Counter
from dataclasses import dataclass, field

from pytest_lats.fill.evaluation import Evaluation, Evaluator, Nodes
from pytest_lats.judge.decision import Decision, decide
from pytest_lats.judge.evidence import Evidence
from pytest_lats.judge.verify import Verification
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import program_key
from pytest_lats.proposers.model.questions import MOST_REPEATS, Stuck
from pytest_lats.result import Verdict
from pytest_lats.search.tree import Node


@dataclass(frozen=True)
class Winner:
    node: Node[Evaluation]
    patch: Patch
    verification: Verification
    evidence: Evidence
    reason: str
    checked: tuple[str, ...] = ()  # sentences on the tests that it passed
    others: tuple[Patch, ...] = ()  # that pass too, best first

    @property
    def verdict(self) -> Verdict:
        return decide(self.evidence).verdict


@dataclass(frozen=True)
class SetAside:
    evidence: Evidence
    patch: Patch  # that the evidence is of

    @property
    def decision(self) -> Decision:
        return decide(self.evidence)

    @property
    def reason(self) -> str:
        return self.decision.reason

    @property
    def may_be_intended(self) -> bool:
        return bool(self.decision.answerable)


@dataclass
class Judge:
    evaluator: Evaluator
    set_aside: dict[Node[Evaluation], SetAside] = field(default_factory=dict, kw_only=True)
    _winner: Winner | None = field(default=None, kw_only=True)

    def finds_winner(self, nodes: Nodes) -> bool:
        """Judge the nodes that pass. Raises Stop if the model cannot get past an objection."""
        raise NotImplementedError

    def conclude(self, nodes: Nodes) -> Winner | None:
        """Judge what is left. Raises Stop only if there is no verified winner."""
        raise NotImplementedError

    def _passing(self, nodes: Nodes) -> list[Node[Evaluation]]:
        """Those that are yet to be judged. Cheats and repeats are set aside at once."""
        for node in nodes[1:]:
            if node in self.set_aside:
                continue
            patch = node.state.patch
            earlier = self.set_aside.get(node.parent) if node.parent else None
            if node.state.cheat:
                self.set_aside[node] = SetAside(Evidence(cheat=node.state.cheat), patch)
            elif earlier and node.reward < 1 and program_key(patch) == program_key(earlier.patch):
                self.set_aside[node] = earlier
        return [node for node in nodes if node.reward == 1 and node not in self.set_aside]

    def _stop_if_stuck(self) -> None:
        repeats: Counter[str] = Counter()
        for node, aside in self.set_aside.items():
            earlier = self.set_aside.get(node.parent) if node.parent else None
            if earlier and earlier.reason == aside.reason:
                repeats[aside.reason] += 1
        if max(repeats.values(), default=0) >= MOST_REPEATS:
            raise Stuck


def best_set_aside(set_aside: dict[Node[Evaluation], SetAside]) -> Node[Evaluation] | None:
    """The `suspect` one to show: a model's answer before a small edit, and a cheat last."""

    def order(node: Node[Evaluation]) -> tuple[bool, bool, bool]:
        aside = set_aside[node]
        return bool(aside.evidence.cheat), aside.evidence.is_picked, not aside.decision.is_unpinned

    suspects = [node for node in set_aside if set_aside[node].decision.verdict == Verdict.SUSPECT]
    return min(suspects, key=order, default=None)
