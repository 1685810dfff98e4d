"""The one decision: from the evidence on a patch to its verdict."""

from dataclasses import dataclass

from pytest_lats.judge.evidence import Dispute, Evidence
from pytest_lats.result import Verdict

# The share of the patched function's mutants that the tests must kill. On HumanEvalPack bugs with
# only their examples as tests, this rule or the one on rivals each lets five wrong repairs through.
# Together they let one through.
LEAST_KILLED = 0.7
_MOST_OBJECTIONS = 3  # at a time: as many as a reader takes in. The others wait for their turn


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reason: str = ""  # what speaks against the patch
    answerable: tuple[str, ...] = ()  # the topics of the objections that `INTENDED` can answer
    is_unpinned: bool = False  # the tests are too weak to pick any patch by


def decide(evidence: Evidence) -> Decision:
    """The first line that applies wins."""
    unanswered = [each for each in evidence.regressions if each.topic not in evidence.intended]
    if evidence.cheat:
        return Decision(Verdict.SUSPECT, evidence.cheat)
    if not evidence.is_better:
        return Decision(Verdict.UNSOLVED, evidence.unverified)
    if evidence.unverified:
        return Decision(Verdict.PARTIAL, evidence.unverified)
    if evidence.broken_promises:
        return Decision(Verdict.SUSPECT, evidence.broken_promises[0].sentence)
    if unanswered:
        raised = unanswered[:_MOST_OBJECTIONS]
        reason = " ".join(each.sentence for each in raised)
        return Decision(Verdict.SUSPECT, reason, tuple(each.topic for each in raised))
    if evidence.is_picked and evidence.removed_guards:
        doubt = "Only the failing test speaks for that, so the test may be what is wrong."
        return Decision(Verdict.SUSPECT, f"{evidence.removed_guards[0]} {doubt}")
    if evidence.is_picked and (why := _why_unpinned(evidence)):
        reason = f"It was picked from many tries because it passes, which may be luck. {why}"
        return Decision(Verdict.SUSPECT, reason, is_unpinned=True)
    if not evidence.is_tested:
        return Decision(Verdict.PLAUSIBLE)
    return Decision(Verdict.SOLVED)


def kills_enough(killed: int, mutants: int) -> bool:
    return killed >= LEAST_KILLED * mutants


def _why_unpinned(evidence: Evidence) -> str:
    """The tests pin a patch if it has no rival that differs, and they kill most of its mutants."""
    dispute, strength = evidence.dispute, evidence.strength
    if dispute and not dispute.is_mutant:
        return f"{_settled_by(dispute)} {evidence.open_rivalry}".strip()
    if evidence.open_rivalry:
        return evidence.open_rivalry
    if kills_enough(strength.killed, strength.mutants):
        return ""
    count = f"The tests kill only {strength.killed} of {strength.mutants} mutants of its function"
    if strength.untried:
        return f"{count}, with {strength.untried} left untried; raise --lats-max-time."
    if dispute:
        return f"{count}. {_settled_by(dispute)}"
    return f"{count}. Add a test that fails with one of those under Evidence."


def _settled_by(dispute: Dispute) -> str:
    return (
        f"A test of {dispute.call} would settle it: that {dispute.ours} with this patch, and "
        f"{dispute.theirs} with another that passes."
    )
