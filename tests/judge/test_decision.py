"""The decision, line by line. Each row adds a weightier fact to all of those below it."""

from dataclasses import replace

import pytest

from pytest_lats.judge.decision import decide
from pytest_lats.judge.evidence import Dispute, Evidence, Line, Objection, Strength, Survivor
from pytest_lats.patch.patch import Patch

SURVIVOR = Survivor(Line("m.py", 2), "changed `<` to `<=`", Patch())
RIVAL = Dispute("f(3)", "gives 1", "gives 2", Patch(), is_mutant=False)
CRASH = Objection("f(0) now raises.", "crash")

TABLE = [
    ({"cheat": "f recites."}, "suspect", "f recites."),
    ({"is_better": False}, "unsolved", "It breaks test_g."),
    ({"unverified": "It breaks test_g."}, "partial", "It breaks test_g."),
    ({"broken_promises": (Objection("It breaks an example."),)}, "suspect", "an example."),
    ({"regressions": (CRASH,)}, "suspect", "f(0) now raises."),
    ({"removed_guards": ("It removes a guard.",)}, "suspect", "It removes a guard."),
    ({"dispute": RIVAL}, "suspect", "f(3) would settle it: that gives 1 with this patch"),
    ({"open_rivalry": "The time ran out."}, "suspect", "The time ran out."),
    ({"strength": Strength(killed=2, survivors=(SURVIVOR,))}, "suspect", "kill only 2 of 3"),
    ({"is_tested": False}, "plausible", ""),
    ({"is_picked": True}, "solved", ""),
]


@pytest.mark.parametrize("row", range(len(TABLE)))
def test_the_first_line_that_applies_wins(row):
    facts = {name: value for fact, _, _ in TABLE[row:] for name, value in fact.items()}
    _, verdict, said = TABLE[row]
    decision = decide(Evidence(**facts))
    assert decision.verdict == verdict
    assert said in decision.reason if said else decision.reason == ""


@pytest.mark.parametrize("fact", [fact for fact, _, _ in TABLE[5:9]])
def test_only_a_patch_that_was_picked_for_passing_must_be_pinned(fact):
    assert decide(Evidence(**fact)).verdict == "solved"


@pytest.mark.parametrize(
    ("killed", "survivors", "untried", "verdict"),
    [(7, 3, 0, "solved"), (6, 3, 0, "suspect"), (0, 0, 0, "solved"), (5, 0, 5, "suspect")],
)
def test_seven_mutants_in_ten_must_be_seen_to_die(killed, survivors, untried, verdict):
    strength = Strength(killed=killed, survivors=(SURVIVOR,) * survivors, untried=untried)
    assert decide(Evidence(is_picked=True, strength=strength)).verdict == verdict


def test_intended_answers_the_changed_result_that_it_was_given_for_and_nothing_else():
    evidence = Evidence(regressions=(CRASH,))
    assert decide(evidence).answerable == ("crash",)
    answered = replace(evidence, intended={"crash": "The hint asks for it.", "": "So does this."})
    assert decide(answered).verdict == "solved"
    other = Objection("g(1) is now lazy.", "kind")
    assert decide(replace(answered, regressions=(CRASH, other))).reason == other.sentence
    for fact, _, _ in (TABLE[0], TABLE[3]):
        decision = decide(replace(answered, **fact))
        assert (decision.verdict, decision.answerable) == ("suspect", ())


def test_intended_answers_only_the_objections_that_were_shown():
    evidence = Evidence(regressions=tuple(Objection(f"{name} is lazy.", name) for name in "abcd"))
    shown = decide(evidence).answerable
    assert shown == ("a", "b", "c")
    assert decide(replace(evidence, intended=dict.fromkeys(shown, "Yes."))).reason == "d is lazy."
