"""Gather the evidence on a patch that passes its tests. The gate is the caller's to run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_lats.judge.callers import broken_callers
from pytest_lats.judge.challenge import findings
from pytest_lats.judge.challenge.run import Challenge
from pytest_lats.judge.cheats.accuse import accuse
from pytest_lats.judge.cheats.examples import lost_examples
from pytest_lats.judge.decision import kills_enough
from pytest_lats.judge.evidence import Evidence, Objection, PromisedExample, Survivor
from pytest_lats.judge.examples import promised_examples
from pytest_lats.judge.guards import hidden_errors, removed_guards
from pytest_lats.judge.strength import strength_of
from pytest_lats.judge.trial import Trial
from pytest_lats.patch.patch import Patch, as_moved

_MUTANTS_COMPARED = 6  # a run each, to find the input that the tests lack, if there is one


@dataclass(frozen=True)
class Rivals:
    """What else passed, where a patch was picked from many for passing."""

    patches: Sequence[Patch] = ()
    unsettled: str = ""  # a sentence, if the search for them was cut short or found a closed file


def cheat_in(trial: Trial, patch: Patch) -> str:
    """A sentence on how the patch special-cases the tests, if it does. Nothing is run."""
    paths = {trial.project.test_path(test) for test in trial.tests}
    tests = {path: trial.before[path] for path in paths if path in trial.before}
    return accuse(as_moved(trial.before, patch.files), patch, tests) or ""


def gather(trial: Trial, patch: Patch, rivals: Rivals | None = None) -> Evidence:
    """``rivals`` is None for a patch that somebody wrote, which need not be pinned.

    A small edit always comes with a ``Rivals``, which is empty if no other edit passed.
    """
    if cheat := cheat_in(trial, patch):
        return Evidence(cheat=cheat)
    evidence = replace(_from_the_source(trial, patch), is_picked=rivals is not None)
    examples = promised_examples(trial, patch)
    if trial.is_users_own:
        examples = [each for each in examples if not each.is_rewritten]
    evidence = _with_examples(evidence, examples)
    if evidence.broken_promises:
        return evidence
    if trial.challenge or evidence.is_picked:
        strength = strength_of(trial, patch, whole_functions=evidence.is_picked)
        evidence = replace(evidence, strength=strength)
    if rivals is not None:
        removed = tuple(removed_guards(trial.before, patch, evidence.strength.ran))
        evidence = replace(evidence, removed_guards=removed, open_rivalry=rivals.unsettled)
    return _with_challenge(evidence, trial, patch, rivals) if trial.challenge else evidence


def _with_challenge(
    evidence: Evidence, trial: Trial, patch: Patch, rivals: Rivals | None
) -> Evidence:
    others = list(rivals.patches) if rivals else []
    survivors: Sequence[Survivor] = ()
    strength = evidence.strength
    is_weakly_tested = evidence.is_picked and not kills_enough(strength.killed, strength.mutants)
    if trial.is_users_own or is_weakly_tested:
        survivors = strength.survivors[:_MUTANTS_COMPARED]
    mutants = [each.patch for each in survivors]
    challenge = Challenge(trial, patch, [*others, *mutants]).run()
    # No test could kill a mutant that acts just as the patch does, so it says nothing of them.
    # A user who asks is told all the same, as our inputs may only have missed the difference.
    alike = [] if trial.is_users_own else findings.acting_alike(challenge)
    equivalent = [it for it in survivors if it.patch in alike and it.line not in strength.unrun]
    telling = tuple(each for each in strength.survivors if each not in equivalent)
    dispute = findings.dispute(challenge, len(others))
    open_rivalry = evidence.open_rivalry
    if not open_rivalry and (dispute is None or dispute.is_mutant):
        open_rivalry = findings.open_rivalry(challenge, len(others))
    return replace(
        evidence,
        broken_promises=(*evidence.broken_promises, *findings.broken_hints(challenge)),
        regressions=(*evidence.regressions, *findings.regressions(challenge)),
        strength=replace(strength, survivors=telling, equivalent=len(equivalent)),
        dispute=dispute,
        open_rivalry=open_rivalry,
        comparison=findings.comparison(challenge),
    )


def _from_the_source(trial: Trial, patch: Patch) -> Evidence:
    before = as_moved(trial.before, patch.files)  # A moved file has lost nothing.
    removed = removed_guards(before, patch)
    warnings = [*broken_callers(before, patch), *removed, *hidden_errors(before, patch)]
    for path, example in dict(lost_examples(before, patch)).items():
        warnings.append(f"The patch changes or deletes the example `{example}` in {path}.")
    return Evidence(removed_guards=tuple(removed), warnings=tuple(warnings))


def _with_examples(evidence: Evidence, examples: Sequence[PromisedExample]) -> Evidence:
    """A patch that rewrites an example changes a result openly, and may have a reason to."""
    kept = [each for each in examples if not each.is_rewritten]
    rewritten = [each for each in examples if each.is_rewritten]
    broken = [Objection(each.objection) for each in kept if each.objection]
    changed = [Objection(each.objection, each.test) for each in rewritten]
    return replace(
        evidence,
        broken_promises=(*evidence.broken_promises, *broken),
        regressions=(*evidence.regressions, *changed),
        examples=tuple(kept),
    )
