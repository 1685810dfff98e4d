"""Whether the tests hold a patch: its rivals, its mutants, and the lines that they run."""

import re

from pytest_lats.judge.decision import decide
from pytest_lats.judge.evidence import Line
from pytest_lats.judge.wording import described
from pytest_lats.result import TaskResult, Verdict

FEE = "def fee(kg):\n    return kg * 2 if kg < 50 else 0\n"
RIGHT = FEE.replace("<", "<=")
WEAK = "def test_fails():\n    assert fee(10) == 20\n    assert fee(50) == 100\n"
STRONG = WEAK + "    assert fee(51) == 0\n"


def test_a_rival_that_acts_alike_leaves_a_patch_pinned(gathered):
    found = gathered(STRONG, FEE, RIGHT, rivals=[FEE.replace("50", "51")])
    assert (decide(found).verdict, found.dispute) == ("solved", None)


def test_a_rival_that_differs_gives_the_input_and_the_test_that_would_settle_it(gathered):
    found = gathered(
        WEAK + "    assert fee(900) == 0\n", FEE, RIGHT, rivals=[FEE.replace("50", "500")]
    )
    call = found.dispute.call
    theirs = 2 * int(re.fullmatch(r"fee\((\d+)\)", call)[1])
    assert decide(found).reason.endswith(
        f"A test of {call} would settle it: that gives 0 with this patch, and gives {theirs} with "
        "another that passes."
    )
    assert found.dispute.test.endswith(f"assert {call} == 0\n")


def test_a_rival_that_nobody_would_apply_is_none(gathered):
    crashes = RIGHT.replace("kg * 2", "kg * kg * 2 // kg")
    assert decide(gathered(STRONG, FEE, RIGHT, rivals=[crashes])).verdict == "solved"


def test_a_rival_that_gave_no_answers_is_not_known_to_agree(gathered):
    silent = RIGHT.replace(
        "    return", "    kg in (10, 50, 51) or __import__('os')._exit(0)\n    return"
    )
    assert (
        "no generated input shows" in decide(gathered(STRONG, FEE, RIGHT, rivals=[silent])).reason
    )


def test_with_no_rival_a_surviving_mutant_gives_the_input(gathered):
    found = gathered(WEAK, FEE, RIGHT, rivals=[])
    assert found.dispute.is_mutant
    assert re.search(r"kill only 4 of 6 mutants.* A test of fee\(\d+\)", decide(found).reason)


def test_a_mutant_that_acts_just_as_the_patch_does_is_not_held_against_the_tests(gathered):
    old = "def kinds(text):\n    return len(set(text))\n"
    tests = "def test_fails():\n    assert kinds('xyzXYZ') == 3\n    assert kinds('Jerry') == 4\n"
    found = gathered(tests, old, old.replace("(text))", "(text.lower()))"), rivals=[])
    assert (decide(found).verdict, found.strength.killed, found.strength.mutants) == (
        "solved",
        2,
        2,
    )


def test_the_evidence_names_the_lines_that_no_test_holds(gathered):
    new = """
        def fee(kg):
            if kg < 0:
                return -1
            return kg * 2 if kg <= 50 else 0
        """.lstrip("\n")
    found = gathered(STRONG, FEE, new)
    assert found.strength.unrun == (Line("m.py", 3),)
    assert {each.line.number for each in found.strength.survivors} == {2, 3}
    result = described(TaskResult((), (), Verdict.SOLVED, ""), found)
    assert result.evidence[1] == "Not run by the test of this change: m.py:3."
    assert "Not killed: m.py:2, changed `" in result.evidence[2]
    assert "m.py:3" not in result.evidence[2]


NESTING = """
class Nesting:
    def step(self, word):
        if word == "begin":
            return 1
        if word == "if":
            return 1
        return -1

def is_closed(text):
    nesting = Nesting()
    words = ["begin", "if", "end"] if "if" in text else []
    return sum(nesting.step(word) for word in words) <= 0
"""
IS_CLOSED = "def test_fails():\n    assert is_closed('drop if exists')\n"
IF_ADDS_NOTHING = NESTING.replace('"if":\n            return 1', '"if":\n            return 0')


def test_an_edit_is_not_pinned_if_the_tests_pass_without_its_code(gathered):
    without = NESTING.replace('        if word == "if":\n            return 1\n', "")
    found = gathered(IS_CLOSED, NESTING, IF_ADDS_NOTHING, rivals=[without])
    assert (decide(found).verdict, found.dispute) == ("suspect", None)
    assert "The tests pass with a part of the patched code left out" in decide(found).reason


def test_an_edit_is_not_held_back_by_a_rival_that_only_adds_to_it(gathered):
    longer = IF_ADDS_NOTHING.replace("return 0", "return 1 - 1 + 0")
    assert gathered(IS_CLOSED, NESTING, IF_ADDS_NOTHING, rivals=[longer]).open_rivalry == ""


def test_a_function_that_loses_its_last_statement_still_has_mutants(gathered):
    new = "def add(xs, x):\n    xs.append(x * 2 if x > 3 else x - 1)\n"
    tests = "def test_fails():\n    add(xs := [], 9)\n    assert xs\n"
    after = "\n\ndef other(): ...\n"
    found = gathered(tests, f"{new}    xs.clear()\n{after}", new + after, rivals=[])
    assert "The tests kill only 1 of " in decide(found).reason


def test_a_rival_stays_one_where_it_is_also_a_mutant_of_the_patch(gathered):
    found = gathered(WEAK, FEE, RIGHT, rivals=[RIGHT.replace("else 0", "else 1")])
    assert (found.dispute.theirs, found.dispute.is_mutant) == ("gives 1", False)


PARCEL = """
from dataclasses import dataclass
@dataclass
class Parcel:
    kg: int
    limit: int = {}
    @property
    def fee(self):
        return self.kg * 2 if self.kg <= self.limit else 0
"""


def test_the_input_that_settles_it_has_another_value_if_any_has(gathered):
    tests = "def test_fails():\n    assert (Parcel(50).fee, Parcel(900).fee) == (100, 0)\n"
    found = gathered(tests, PARCEL.format(49), PARCEL.format(50), rivals=[PARCEL.format(490)])
    assert 50 < int(re.search(r"assert Parcel\(kg=(\d+)\).fee == 0", found.dispute.test)[1]) <= 490


def test_no_test_is_suggested_that_both_patches_pass(gathered):
    old = "def add(xs, kg):\n    xs.append(kg < 50)\n"
    tests = "def test_fails():\n    add(xs := [], 50)\n    add(xs, 900)\n    assert xs == [1, 0]\n"
    found = gathered(tests, old, old.replace("<", "<="), rivals=[old.replace("50", "500")])
    assert (found.dispute.ours.startswith("gives None and leaves"), found.dispute.test) == (
        True,
        "",
    )
