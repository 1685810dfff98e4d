import ast
import cProfile
import itertools
import pstats
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.patch.files import SourceFile, check_compiles, parse
from pytest_lats.proposers.small_edits.edits import MAX_EDITS, mutants, small_edits


def function(body, signature="a, b, xs"):
    text = f"def f({signature}):\n{textwrap.indent(body, '    ')}\n"
    return SourceFile("m.py", text.encode())


def results(file, edits):
    return [edit.apply(file).data for edit in edits]


def prior(file, wanted):
    [edit] = [edit for edit in small_edits(file, "f") if edit.apply(file).data == wanted.data]
    return edit.prior


@pytest.mark.parametrize(
    ("bug", "fix"),
    [
        ("return a<b", "return a<=b"),
        ("return a==xs", "return a in xs"),
        ("return a  not  in xs", "return a  in xs"),
        ("return (a + b) * 2", "return a * 2"),
        ("return a % 4", "return a // 2 % 4"),
        ("return a * 3", "return (a - b) * 3"),
        ("return a + b * 2", "return (a + b) * 2"),
        ("return a * b", "return a * (b + 1)"),
        ("return a - b - 1", "return 1 - (a - b)"),
        ("return a and b and xs", "return a or b or xs"),
        ("return a or b and xs", "return (a or b) and xs"),
        ("return a if b else xs", "return xs if b else a"),
        ("return[a][0]", "return[a][1]"),
        ("return-a", "return a"),
        ("return abs(a +\n  b)", "return (a +\n  b)"),
        ("return (a  # a + b\n  + b)", "return (a  # a + b\n  - b)"),
        ("return min(x for x in xs)", "return max(x for x in xs)"),
        ("return list(x for x in xs)", "return list(x + 1 for x in xs)"),
        ("return sorted(xs)", "return sorted(xs, reverse=True)"),
        ("return divmod(a, b)", "return divmod(b, a)"),
        ("return g(a)", "return g(a, b=b)"),
        ("return xs[1:]", "return xs[:1]"),
        ("return [x for x in xs if x]", "return [x for x in xs]"),
        ("return a.startswith(b)", "return a.endswith(b)"),
        ("xs.apend(a)", "xs.append(a)"),
        ("total = a\nreturn totl", "total = a\nreturn total"),
        ("return 'é' * a, b - 1", "return 'é' * a, b + 1"),
        ('return f"{a + 1:.2f}"', 'return f"{a - 1:.2f}"'),
        ('return f"{a:.2f}"', 'return f"{a:.3f}"'),
        ('"""Gives metres."""\nreturn "meters"', '"""Gives metres."""\nreturn "metres"'),
        ('"""A day has 24."""\nreturn a * 12', '"""A day has 24."""\nreturn a * 24'),
        ("a = b\nreturn a", "a += b\nreturn a"),
        ("a += 1  # why\nreturn a", "# why\nreturn a"),
        ("a += 1; return a", "pass; return a"),
        ("a.strip()\nreturn a", "a = a.strip()\nreturn a"),
        ("a + b", "return a + b"),
        ("for x in xs:\n  a += x\n  return a", "for x in xs:\n  a += x\nreturn a"),
        ("while a:\n  b += b", "while a:\n  b += b\n  a -= 1"),
        ("if a:\n  return True\nreturn False", "if a:\n  return False\nreturn True"),
        ("if a:\n  return a", "if a is not None:\n  return a"),
        ("return xs[0]", "if not xs:\n    return None\nreturn xs[0]"),
        ("try:\n  a()\nexcept KeyError:\n  b()", "try:\n  a()\nexcept IndexError:\n  b()"),
    ],
)
def test_the_fix_is_offered_with_nothing_else_changed(bug, fix):
    file = function(bug)
    assert function(fix).data in results(file, small_edits(file, "f"))


def test_other_bytes_stay():
    data = "# coding: cp1251\r\ndef f(a):\r\n\treturn 'я' * (a+1)  # да\r\nx = 1".encode("cp1251")
    file = SourceFile("m.py", data)
    assert data.replace(b"a+1", b"a-1") in results(file, small_edits(file, "f"))


def test_only_the_body_changes():
    head = b'X = 1\nclass C:\n  @cache(2)\n  def f(self, a: int = 3):\n    """Adds 4."""\n'
    tail = b"\n  def g(self):\n    return 5\n"
    file = SourceFile("m.py", head + b"    return a + 4\n" + tail)
    found = results(file, small_edits(file, "C.f"))
    assert found
    assert all(data.startswith(head) and data.endswith(tail) for data in found)
    assert small_edits(file, "absent") == []


def test_an_edit_says_what_and_where():
    edit = small_edits(function("c = 1\nreturn a < c", "a"), "f")[0]
    assert (edit.line, edit.description) == (3, "changed `a < c` to `a <= c`")


def test_an_offset_of_a_constant_ranks_below_that_of_a_variable():
    source = "LIMIT = 3\ndef f(a):\n    return g(a, LIMIT)\n"
    file = SourceFile("m.py", source.encode())
    variable, constant = (
        SourceFile("m.py", source.replace(old, new).encode())
        for old, new in (("g(a", "g(a + 1"), ("LIMIT)", "LIMIT + 1)"))
    )
    assert prior(file, variable) > prior(file, constant)


def test_a_sign_is_changed_in_one_way_only():
    file = function("return a + 14 - b")
    texts = [edit.apply(file).text for edit in small_edits(file, "f")]
    assert any("a - 14 - b" in text for text in texts)
    assert not [text for text in texts if "+ -14" in text or "- -b" in text]


@pytest.mark.parametrize(
    ("term", "neutral"), [("a - {}", 0), ("{} + a", 0), ("{} * a", 1), ("a ** {}", 1)]
)
def test_a_term_is_left_out_where_its_number_would_do_nothing(term, neutral):
    file = function(f"return {term.format(neutral + 1)}")
    texts = [edit.apply(file).text for edit in small_edits(file, "f")]
    assert function("return a").text in texts[:5]
    assert function(f"return {term.format(neutral)}").text not in texts


def test_a_factor_of_minus_one_does_not_become_one():
    file = function("return a * -1")
    assert function("return a * 1").data not in results(file, small_edits(file, "f"))


def test_a_condition_gets_no_arithmetic_and_no_second_not():
    file = function("if not isinstance(a, int) or callable(b):\n  return 1")
    texts = [edit.apply(file).text for edit in small_edits(file, "f")]
    assert any("not callable(b)" in text for text in texts)
    assert not [text for text in texts if re.search(r"not not|callable\(b\) [-+] 1", text)]


def test_mutants_are_the_standard_few():
    file = function("if a < b:\n  raise ValueError('too small')\nreturn a + 1")
    assert {edit.description for edit in mutants(file, "f")} == {
        "changed `a < b` to `a <= b`",
        "changed `a < b` to `a >= b`",
        "changed `raise ValueError('too small')` to `pass`",
        "changed `a + 1` to `a - 1`",
        "changed `1` to `2`",
    }


def test_a_long_function_gets_a_bounded_number_of_edits():
    file = function("return [\n" + "".join(f"  a * {n} + b,\n" for n in range(3, 60)) + "]")
    assert 1000 < len(small_edits(file, "f")) <= MAX_EDITS


@pytest.mark.parametrize("signature", ["xs, flag=False", "xs, flag: bool"])
def test_a_truth_value_gets_no_arithmetic(signature):
    file = function("return sorted(xs, reverse=flag)", signature)
    texts = [edit.text for edit in small_edits(file, "f") if "flag" in edit.text]
    assert "not flag" in texts
    assert not [text for text in texts if re.search(r"flag ([-+*/])|-flag", text)]


def long_function(statements):
    steps = (f"v{n + 1} = v{n} + a * {n}\nif v{n} > b:\n  b = v{n}" for n in range(statements // 3))
    return function("\n".join(["v0 = 0", *steps, "return b"]))


def calls_made(work):
    """A measure of work that the machine's load does not change."""
    with cProfile.Profile() as profile:
        work()
    return pstats.Stats(profile).total_calls


def test_the_work_grows_in_step_with_the_function():
    small, large = long_function(90), long_function(270)
    assert calls_made(lambda: mutants(large, "f")) < 3.6 * calls_made(lambda: mutants(small, "f"))


def test_a_check_ends_the_work_on_a_very_long_function():
    checks = itertools.count()

    def check():
        if next(checks) == 20:
            raise TimeoutError

    file = long_function(6000)
    with pytest.raises(TimeoutError):
        small_edits(file, "f", check)


SHAPES = (
    *(
        "{} + {}",
        "({}) ** ({})",
        "({})*({})",
        "{} if ({}) else a",
        "({}) < ({}) <= b",
        "g({}, k={})",
    ),
    *("({})or({})", "(not ({}), {})", "xs[{}:{}]", "({}).m({})", "sum({} for x in ({}))"),
    *("({}  # (\n  - ({}))", "(lambda x: {})({})", "[*({}), {}]", "{{({}): {}}}", "-({})+{}"),
)
STATEMENTS = (
    *("return({})", "a, b = {}", "a += {}; b = 1", "xs[{}] = 0", "del xs[{}]", "yield {}"),
    *("if({}): return\nelif a: b = 2\nelse:\n\tb = 3", "for x in({}):\n  if x: break\n  a = x"),
    *("while (c := {}):\n  continue", "with g({}) as c:\n  assert c, 'no'", "await g({})"),
    "def h():\n  nonlocal b\n  b = {}",
)
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "1", "-2.5", "'é'", "None", "f'{a:>{b}}é{b!r}'"]),
    lambda inner: st.builds(str.format, st.sampled_from(SHAPES), inner, inner),
    max_leaves=4,
)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(STATEMENTS), EXPRESSIONS)
def test_every_edit_compiles_and_is_a_new_program(statement, expression):
    file = SourceFile("m.py", b"async " + function(statement.format(expression)).data.rstrip())
    edits = small_edits(file, "f")
    texts = [edit.apply(file).text for edit in edits]
    for text in texts:
        check_compiles(text)
    assert len({ast.dump(parse(text)) for text in [file.text, *texts]}) == len(edits) + 1 > 1
    assert all(0 < edit.prior <= 1 for edit in edits)
    assert edits == sorted(edits, key=lambda edit: -edit.prior)
