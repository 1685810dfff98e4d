import ast
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.patch.files import SourceFile
from pytest_lats.probes.suite.cases import Case
from pytest_lats.suite.scope import SuiteScope
from pytest_lats.suite.writing.layout import expression, laid_out
from pytest_lats.suite.writing.render import render

SCOPE = SuiteScope(SourceFile("m.py", b"def mean(l, request=1):\n    return 1\n"), None)
VALUES = st.recursive(
    st.integers() | st.text() | st.binary() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


def test_many_cases_of_one_shape_become_a_table_with_edge_rows_named():
    lists = ["[]", "[4, 5, 6, 7]", "[-1, 2]", "[3, 3]", "[10, 20, 30]"]
    cases = [
        Case("mean", f"mean({items})", expected=f"pytest.approx({at + 1.5})")
        for at, items in enumerate(lists)
    ]
    [test] = render(SCOPE, cases, taken={"test_mean_returns_a_number"})
    assert '        pytest.param([], 1.5, id="empty items"),\n' in test.text
    assert test.text.endswith(
        "def test_mean_returns_a_number_2(items, expected):\n"
        "    assert mean(items) == pytest.approx(expected)\n"
    )


def test_long_and_awkward_cases_are_left_as_ruff_would_format_them():
    words = repr([f"it's {n}" for n in range(14)])
    cases = [
        Case("mean", f"mean({words})", expected=words),
        Case("mean", "mean(0)", expected=repr("some words\n" * 12)),
        Case("mean", "len(mean(u'old'))", expected="10000000"),
        *(Case("mean", f"mean('\"', request={n}e20)", expected="None") for n in range(6)),
        *(Case("mean", f"mean({n})", raises="KeyError", message="isn't there") for n in (1, 2)),
    ]
    text = "\n\n".join(test.text for test in render(SCOPE, cases))
    command = [sys.executable, "-m", "ruff", "format", "--isolated", "-"]
    assert subprocess.run(command, input=text, capture_output=True, text=True).stdout == text
    assert "request=value" in text  # pytest reserves the name


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(VALUES)
def test_layout_never_changes_a_value(value):
    assert ast.literal_eval("\n".join(laid_out(expression(repr(value)), 0))) == value


def test_a_table_leaves_the_tests_own_variables_in_its_body():
    setup = ("items = [1, 2]",)
    cases = [Case("mean", f"mean(items, {n})", setup, expected=str(n)) for n in range(4)]
    cases += [Case("mean", f"mean({n})", setup, expected="items[0]") for n in range(4)]
    tests = render(SCOPE, cases)
    for test in tests:
        exec(test.text, {"pytest": pytest})  # raises NameError where a table names a variable
    assert "    assert mean(items, value) == expected\n" in tests[0].text
