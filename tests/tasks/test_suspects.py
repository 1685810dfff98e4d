import pytest

from pytest_lats.patch.files import SourceFile
from pytest_lats.tasks.suspects import group, line_scores, rank
from pytest_lats.worker.outcomes import Failure, Frame, Outcome
from tests.support.projects import runner_for, write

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
FILES = {"shop.py": SourceFile("shop.py", SHOP.encode())}


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("shop"), {"shop.py": SHOP, "test_shop.py": TESTS})
    with runner_for(folder) as runner:
        run = runner.run({}, None, timeout=120, coverage=True)
    return [[run.outcomes[test] for test in run.having(each)] for each in ("failed", "passed")]


def names(groups):
    return [[outcome.id.partition("::")[2] for outcome in each] for each in groups]


def failed(name, *lines, failure=None):
    return Outcome(f"t.py::{name}", "failed", failure=failure, lines={"shop.py": frozenset(lines)})


def best(failing, recent=None):
    return rank(FILES, failing, [], recent or {})[0]


def test_two_bugs_behind_one_helper_are_two_groups(survey):
    assert names(group(FILES, *survey)) == [["test_sum", "test_printing"], ["test_small_order"]]


def test_the_faulty_method_comes_first_with_its_reason(survey):
    found = rank(FILES, group(FILES, *survey)[0], survey[1], {})
    assert found[0].target == "shop.py::Cart.total"
    assert "ran in 2 failing and 0 passing tests" in found[0].why
    assert {each.target for each in found[1:]} == {"shop.py::cents", "shop.py::receipt"}
    assert sum(each.score for each in found) == pytest.approx(1)


def test_a_nested_function_is_its_own_suspect(survey):
    found = rank(FILES, group(FILES, *survey)[1], survey[1], {})
    assert {each.target for each in found[:2]} == {"shop.py::discount", "shop.py::discount.capped"}


def test_line_scores_are_ochiai_over_whole_statements(survey):
    scores = line_scores(FILES, group(FILES, *survey)[0], survey[1])
    assert scores.keys() == {"shop.py"}
    assert [scores["shop.py"][line] for line in range(16, 20)] == [1, 1, 1, 1]
    assert scores["shop.py"][14] == pytest.approx(2 / 6**0.5)
    assert 15 not in scores["shop.py"]


@pytest.mark.parametrize(("name", "line"), [("cents", 2), ("tax", 5)])
def test_each_clue_breaks_a_tie(name, line):
    error = Failure("TypeError", "", (Frame("t.py", 1, "test"), Frame("shop.py", line, name)))
    found = [
        best([failed("test_it", 2, 5)], {"shop.py": {line}}),
        best([failed("test_it", 2, 5, failure=error)]),
        best([failed(f"test_{name}_of_one[1]", 2, 5)]),
    ]
    assert [each.target for each in found] == [f"shop.py::{name}"] * 3
    assert [each.why.rpartition("; ")[2] for each in found] == [
        "changed recently",
        "raised the exception",
        "has a failing test named after it",
    ]


def test_with_no_coverage_the_name_still_points():
    assert best([failed("test_tax")]).target == "shop.py::tax"
    assert rank(FILES, [failed("test_it")], [], {}) == rank(FILES, [], [], {}) == []


def test_failures_with_no_coverage_group_by_symptom():
    absent = Failure("ImportError", "", missing=("shop", "refund"))
    failing = [failed("a", failure=absent), failed("b[1]"), failed("c", failure=absent)]
    failing += [failed("b[2]"), failed("d")]
    assert names(group(FILES, failing, [])) == [["a", "c"], ["b[1]", "b[2]"], ["d"]]


def test_a_file_that_does_not_parse_holds_no_suspect():
    files = {"shop.py": SourceFile("shop.py", b"def tax(:\n  return 1\n")}
    assert rank(files, [failed("test_tax", 2)], [], {}) == []
