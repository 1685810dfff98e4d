from dataclasses import replace

import pytest

from pytest_lats.patch.target import Target
from pytest_lats.tasks.suspects.sampling import sample_passing
from pytest_lats.worker.outcomes import Ending, Failure, Frame, Outcome, Run
from tests.support.planning import failures, outcome_of, planner_of, project_in, surveyed
from tests.support.projects import write

SHOP = """\
def cents(amount):
    return round(amount * 100)

def tax(amount):
    return cents(amount) // 5

def discount(amount):
    def capped(value):
        return max(value, 500)
    return capped(cents(amount) // 10)

class Cart:
    def total(self, prices):
        if not prices:
            return 0
        return (
            sum(map(cents, prices))
            - 1
        )

def receipt(prices):
    return f"{Cart().total(prices)} cents"
"""
TESTS = """\
import pytest
from shop import *

@pytest.mark.parametrize("n", range(4))
def test_cents(n): assert cents(n) == 100 * n
def test_tax(): assert tax(1) == 20
def test_empty(): assert receipt([]) == "0 cents"
def test_sum(): assert Cart().total([1, 2]) == 300
def test_small_order(): assert discount(10) == 100
def test_printing(): assert receipt([1]) == "100 cents"
"""


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("shop"), {"shop.py": SHOP, "test_shop.py": TESTS})
    with surveyed(project_in(folder)) as (planner, _):
        return planner


def names(tasks):
    return [[test.partition("::")[2] for test in task.failing] for task in tasks]


def failed(name, *lines, failure=None):
    return Outcome(f"t.py::{name}", "failed", failure=failure, lines={"shop.py": frozenset(lines)})


def test_two_bugs_behind_one_helper_are_two_groups(planner):
    found = names(planner.tasks(failures(planner)))
    assert found == [["test_sum", "test_printing"], ["test_small_order"]]


def test_the_faulty_method_comes_first_with_its_reason(planner):
    found = planner.tasks(failures(planner))[0].suspects
    assert found[0].target == "shop.py::Cart.total"
    assert "ran in 2 failing and 0 passing tests" in found[0].why
    assert {each.target for each in found[1:]} == {"shop.py::cents", "shop.py::receipt"}
    assert sum(each.score for each in found) == pytest.approx(1)


def test_a_nested_function_is_its_own_suspect(planner):
    found = planner.tasks(failures(planner))[1].suspects
    assert {each.target for each in found[:2]} == {"shop.py::discount", "shop.py::discount.capped"}


def test_a_candidate_is_ranked_by_the_passing_tests_of_the_lines_that_it_moved(planner):
    moved = planner.sources.with_files({"shop.py": b"# one\n# two\n# three\n" + SHOP.encode()})
    found = planner.rank([failed("test_it", 2 + 3, 17 + 3)], moved, {})
    assert found == [
        replace(each, why=each.why.replace("line 17", "line 20").replace("line 2 ", "line 5 "))
        for each in planner.rank([failed("test_it", 2, 17)])
    ]
    assert "5 passing" in found[1].why


def test_the_tests_that_reach_a_target_and_the_functions_that_tests_run(planner):
    assert planner.reaching([Target("shop.py", "tax"), Target("shop.py", "Cart")]) == [
        "test_shop.py::test_tax",
        "test_shop.py::test_empty",
    ]
    ran = planner.sources.functions_in(outcome_of(planner, "test_tax").lines)
    assert [each.name for each in ran] == ["cents", "tax"]
    assert planner.uses(failed("test_it", 2), [Target("shop.py")])
    assert not planner.uses(failed("test_it", 2), [Target("shop.py", "tax")])


@pytest.mark.parametrize(("name", "line"), [("cents", 2), ("tax", 5)])
def test_each_clue_breaks_a_tie(planner, name, line):
    def best(outcome, recent=None):
        return planner_of(planner.project, recent=recent).rank([outcome])[0]

    error = Failure("TypeError", "", (Frame("t.py", 1, "test"), Frame("shop.py", line, name)))
    found = [
        best(failed("test_it", 2, 5), {"shop.py": {line}}),
        best(failed("test_it", 2, 5, failure=error)),
        best(failed(f"test_{name}_of_one[1]", 2, 5)),
    ]
    assert [each.target for each in found] == [f"shop.py::{name}"] * 3
    assert [each.why.rpartition("; ")[2] for each in found] == [
        "changed recently",
        "raised the exception",
        "has a failing test named after it",
    ]


def test_with_no_coverage_and_no_traceback_there_is_no_suspect(planner):
    assert planner.rank([failed("test_tax")]) == planner.rank([]) == []


def test_failures_with_no_coverage_group_by_symptom(planner):
    absent = Failure("ImportError", "", missing=("shop", "refund"))
    failing = [failed("a", failure=absent), failed("b[1]"), failed("c", failure=absent)]
    failing += [failed("b[2]"), failed("d")]
    assert names(planner.tasks(failing)) == [["a", "c"], ["b[1]", "b[2]"], ["d"]]


def test_a_file_that_does_not_parse_holds_no_suspect(planner):
    broken = planner.sources.with_files({"shop.py": b"def tax(:\n  return 1\n"})
    assert planner.rank([failed("test_tax", 2)], broken) == []


def test_the_sample_of_passing_tests_is_near_the_failure_and_within_its_time():
    seconds = {f"b/test_far.py::test_{n}": 0.1 for n in range(50)}
    seconds |= {f"a/test_cart.py::test_other[{n}]": 0.1 for n in range(50)}
    near = ["a/test_cart.py::test_total[2]", "a/test_cart.py::test_sum", "b/test_x.py::test_total"]
    seconds |= dict.fromkeys(near, 0.1) | {"a/test_cart.py::test_total[slow]": 60}
    failing = ["a/test_cart.py::test_total[1]"]
    assert sample_passing(failing, seconds, 1000) == list(seconds)
    sample = sample_passing(failing, seconds, 3)
    assert set(near) <= set(sample)
    assert 2.5 < sum(map(seconds.get, sample)) <= 3


def test_a_suspect_in_a_generated_file_is_ranked_apart(tmp_path):
    files = {
        "limits.py": "# Generated by gen.py. DO NOT EDIT.\nMOST = 20\n",
        "shop.py": "from limits import MOST\ndef room(n):\n    return MOST - n\n",
    }
    planner = planner_of(project_in(write(tmp_path, files)))
    planner = replace(planner, survey=Run(Ending.FINISHED, import_lines=dict.fromkeys(files, ())))
    failing = [failed("test_it", 3)]
    assert [each.target for each in planner.rank(failing)] == ["shop.py::room"]
    assert [each.target for each in planner.closed_suspects(failing)] == ["limits.py::MOST"]


def test_nothing_is_a_suspect_for_its_name_alone(tmp_path):
    files = {
        "m.py": """
            __version__ = "1.0"
            class Kind:
                ROUND = 1
                SPARE = 2
            class Grid:
                def copy(self):
                    return Grid()
                def size(self):
                    return 0
            class Box:
                def size(self):
                    return scale(2)
            def scale(n):
                return n * len([Kind])
        """,
        "test_m.py": """
            import copy, m
            def test_scale(): assert m.scale(1) == 1 and m.__version__
            def test_box():
                assert copy.copy({}.copy()) or m.Box().size() == 3
        """,
        "test_new.py": "import m\nfrom m import Ball\ndef test(): assert m.__version__",
    }
    project = project_in(write(tmp_path, files), "--continue-on-collection-errors")
    with surveyed(project) as (planner, _):
        found = [each.target for each in planner.rank([outcome_of(planner, "test_box")])]
        on_import = [each.target for each in planner.rank([outcome_of(planner, "test_new.py")])]
    assert found[:3] == ["m.py::Box.size", "m.py::scale", "m.py::Kind"]
    assert set(found[3:]) == {"m.py::Kind.ROUND", "m.py::Kind.SPARE"}
    assert on_import == ["m.py"]
