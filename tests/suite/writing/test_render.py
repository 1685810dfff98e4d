import ast
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.patch.files import SourceFile
from pytest_lats.probes.suite.cases import Case
from pytest_lats.suite.scope import SuiteScope
from pytest_lats.suite.writing import ruff
from pytest_lats.suite.writing.layout import WIDTH, readable
from pytest_lats.suite.writing.render import render
from pytest_lats.suite.writing.style import Style

SCOPE = SuiteScope(SourceFile("m.py", b"def mean(l, request=1):\n    return 1\n"), None)
VALUES = st.recursive(
    st.integers() | st.text() | st.binary() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


def texts(cases):
    return ruff.formatted([test.text for test in render(SCOPE, cases)], Style())


def test_cases_that_differ_in_values_are_one_table_of_what_differs():
    cases = [
        Case("mean", f"mean({items}, 2)", expected=f"pytest.approx({at + 1.5})")
        for at, items in enumerate(["[4, 5, 6, 7]", "[-1, 2]", "[]"])
    ]
    [text] = texts(cases)
    assert text == (
        "@pytest.mark.parametrize(\n"
        '    ("value", "expected"), [([4, 5, 6, 7], 1.5), ([-1, 2], 2.5), ([], 3.5)]\n'
        ")\n"
        "def test_mean(value, expected):\n"
        "    assert mean(value, 2) == pytest.approx(expected)\n"
    )


def test_a_column_is_never_named_as_a_keyword():
    cases = [Case("mean", f"mean([], from_={n})", expected="0") for n in (1, 2)]
    assert "    assert mean([], from_=value) == 0\n" in render(SCOPE, cases)[0].text


def test_a_value_in_the_setup_makes_a_column_too():
    cases = [
        Case("mean", "mean([])", (f"monkeypatch.setenv('OFF', {word!r})",), expected="False")
        for word in ("1", "yes")
    ]
    [text] = texts([replace(case, fixtures=("monkeypatch",)) for case in cases])
    assert text == (
        '@pytest.mark.parametrize("value", ["1", "yes"])\n'
        "def test_mean(value, monkeypatch):\n"
        '    monkeypatch.setenv("OFF", value)\n'
        "    assert mean([]) is False\n"
    )


def test_the_typical_use_is_first_and_no_name_ends_in_a_number():
    source = b"def fee(total, rush=0, off=0):\n if total > 100:\n  raise OSError\n return 1\n"
    cases = [
        Case("fee", "fee(101)", raises="OSError", covers=frozenset({"2", "3"})),
        Case("fee", "fee(0, rush=2)", expected="1"),
        Case("fee", "fee(1, 2, 3)", expected="1"),
        Case("fee", "fee(20)", expected="1", is_typical=True),
    ]
    tests = render(SuiteScope(SourceFile("m.py", source)), cases, taken={"test_fee"})
    assert [test.name for test in tests] == [
        "test_fee_in_typical_use",
        "test_fee_with_rush",
        "test_fee_with_off",
        "test_fee_raises_os_error",
    ]
    assert tests[0].cases == (cases[-1],)


@pytest.mark.parametrize(
    ("setup", "more", "ending"),
    [
        (("path = tmp_path / 'a.txt'",), {}, "when_path_is_missing"),
        (("monkeypatch.setenv('NO_COLOR', '1')",), {}, "with_no_color_set"),
        (("cart = Cart()", "cart.add(1)"), {}, "after_add"),
        (("mean([1])",), {}, "after_an_earlier_call"),
        (("items = [1]",), {"unchanged": "items"}, "leaves_items_unchanged"),
    ],
)
def test_a_name_says_how_its_input_differs_from_the_typical_one(setup, more, ending):
    cases = [Case("mean", "mean([2])", expected="2", is_typical=True)]
    cases.append(Case("mean", "mean([1])", setup, expected="1", **more))
    assert [test.name for test in render(SCOPE, cases)] == ["test_mean", f"test_mean_{ending}"]


def test_a_name_is_found_however_many_are_taken():
    taken = set()
    for _ in range(12):
        [test] = render(SCOPE, [Case("mean", "mean(1)", expected="1")], taken)
        assert test.name not in taken
        assert not test.name[-1].isdigit()
        taken.add(test.name)


def test_a_variable_with_nothing_to_show_is_not_written():
    [text] = texts([Case("mean", "mean(int(4))", ("other = mean(1)",), expected="8")])
    assert text == "def test_mean():\n    mean(1)\n    assert mean(4) == 8\n"


def test_long_and_awkward_cases_fit_the_line_and_pass_ruff():
    words = repr([f"it's {n}" for n in range(14)])
    cases = [
        Case("mean", f"mean({words})", expected=words),
        Case("mean", "mean(0)", expected=repr("some words\n" * 12)),
        Case("mean", "len(mean(u'old'))", expected="10000000"),
        *(Case("mean", f"mean('\"', request={n}e20)", expected="None") for n in range(6)),
        *(Case("mean", f"mean({n})", raises="KeyError", message="isn't there") for n in (1, 2)),
    ]
    text = "\n\n".join(texts(cases))
    assert max(map(len, text.splitlines())) <= WIDTH
    assert ruff.findings(text) == []
    assert "request=value" in text  # pytest reserves the name


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(VALUES)
def test_layout_never_changes_a_value(value):
    assert ast.literal_eval(readable(f"x = {value!r}").removeprefix("x = ")) == value


def test_a_table_leaves_the_tests_own_variables_in_its_body():
    setup = ("items = [1, 2]",)
    cases = [Case("mean", f"mean(items, {n})", setup, expected=str(n)) for n in range(4)]
    cases += [Case("mean", f"mean({n})", setup, expected="items[0]") for n in range(4)]
    tests = render(SCOPE, cases)
    for test in tests:
        exec(test.text, {"pytest": pytest})  # raises NameError where a table names a variable
    assert "    assert mean(items, value) == expected\n" in tests[0].text
