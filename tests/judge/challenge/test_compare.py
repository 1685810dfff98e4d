"""Before and after: what is shown, and what counts against a patch."""

import re

import pytest

from pytest_lats.judge.decision import decide
from pytest_lats.result import ChangedResult

MEAN = "def mean(xs):\n    if not xs:\n        return 0\n    return sum(xs) // len(xs)\n"
MEAN_TESTS = """
    def test_passes():
        assert mean([2, 4]) == 3
        assert mean([1, 2, 9]) == 4
    def test_fails():
        assert mean([1, 2]) == 1.5
    """


def failing(*checks):
    return "def test_fails():\n" + "".join(f"    assert {each}\n" for each in checks)


def test_a_repair_shows_what_it_changed(gathered):
    found = gathered(MEAN_TESTS, MEAN, MEAN.replace("//", "/"))
    assert (decide(found).verdict, found.warnings, found.comparison.gap) == ("solved", (), "")
    assert len(found.comparison.changed_results) == 3
    for change in found.comparison.changed_results:
        xs = eval(change.call.removeprefix("mean"))
        assert (change.before, change.after) == (str(sum(xs) // len(xs)), str(sum(xs) / len(xs)))
    assert re.search(r"old code gives \d.\n    assert mean\(.*\) == \d.5", found.comparison.test)


def test_a_good_result_that_now_crashes_comes_with_its_input_and_its_test(gathered):
    found = gathered(MEAN_TESTS, MEAN, "def mean(xs):\n    return sum(xs) / len(xs)\n")
    [objection] = found.regressions
    assert objection.sentence.endswith("mean([]) gave 0, and now raises ZeroDivisionError.")
    assert objection.test.endswith("assert mean([]) == 0\n")
    first = found.comparison.changed_results[0]
    assert first == ChangedResult("mean([])", "0", "raises ZeroDivisionError")


def test_the_test_of_a_coroutine_runs_it(gathered):
    old = "import asyncio\nasync " + MEAN
    new = "import asyncio\nasync def mean(xs):\n    return sum(xs) / len(xs)\n"
    [objection] = gathered(failing("asyncio.run(mean([1, 2])) == 1.5"), old, new).regressions
    assert objection.test.endswith("assert asyncio.run(mean([])) == 0\n")


def test_every_function_that_gets_worse_is_in_the_evidence(gathered):
    callers = "".join(f"def {name}(xs): return f(xs)\n" for name in "abcd")
    old, new = (f"def f(xs): return {it}\n{callers}" for it in ("iter(xs)", "[2 * x for x in xs]"))
    tests = failing(*(f"list({name}([1])) == [2]" for name in "abcd"))
    assert len(gathered(tests, old, new).regressions) == 5


ASYNC = """
import asyncio
async def listed(xs): return [x async for x in f(xs)]
async def f(xs):
"""
WRAPPED = """
import functools
def or_zero(function):
    @functools.wraps(function)
    def wrapper(xs): return function(xs) if xs else 0
    return wrapper
def listed(function):
    return functools.wraps(function)(lambda xs: list(function(xs)))
"""
ORDER = """
import functools
class Order:
    def __init__(self, prices): self.prices = prices
    @functools.cached_property
    def total(self): return sum(self.prices)
"""
WORSE = {
    "a decorator": (
        WRAPPED + "@or_zero\ndef f(xs): return sum(xs) // len(xs)",
        WRAPPED + "def f(xs): return sum(xs) / len(xs)",
        "f([1, 2]) == 1.5",
        "f([]) gave 0, and now raises ZeroDivisionError",
    ),
    "an asynchronous generator": (
        ASYNC + "    for x in xs: yield x + 1",
        ASYNC + "    yield xs[-1]",
        "asyncio.run(listed([1, 2])) == [2]",
        " f([]) gave an iterator of [], and now raises IndexError",
    ),
    "a time zone": (
        "from datetime import *\ndef f(t): return t.replace(hour=0)",
        "from datetime import *\ndef f(t): return datetime(t.year, t.month, t.day)",
        "f(datetime(2024, 5, 1, 13, 30)) == datetime(2024, 5, 1)",
        "from a datetime with a time zone to a datetime with no time zone",
    ),
    "laziness": (
        "def f(xs): return (x + 2 for x in xs)",
        "def f(xs): return [x * 2 for x in xs]",
        "list(f([1, 3])) == [2, 6]",
        "from an iterator to a list",
    ),
    "exactness": (
        "from decimal import Decimal\ndef f(n): return Decimal(n) / 4",
        "from decimal import Decimal\ndef f(n): return n / 2",
        "f(3) == 1.5",
        "from a Decimal to a number",
    ),
    "an argument": (
        "def f(xs): return sorted(xs)[:2]",
        "def f(xs):\n    xs.sort(reverse=True)\n    return xs[:2]",
        "f([1, 5, 3]) == [5, 3]",
        "changes xs to [",
    ),
    "branches that a comment replaced": (
        "def f(unit):\n    if unit == 'm': return 6\n    if unit == 'day': return 86400\n",
        "def f(unit):\n    if unit == 'm': return 60\n    # the rest is unchanged\n",
        "f('m') == 60",
        "f('day') gave 86400, and now gives None",
    ),
}


@pytest.mark.parametrize(("old", "new", "check", "said"), WORSE.values(), ids=WORSE)
def test_what_a_caller_would_notice_is_objected_to(gathered, old, new, check, said):
    decision = decide(gathered(failing(check), old, new))
    assert said in decision.reason
    assert decision.answerable


ASKED_FOR = {
    "a list that a decorator used to make": (
        WRAPPED + "@listed\ndef f(xs): yield from xs",
        WRAPPED + "def f(xs): return [2 * x for x in xs]",
        ["f([1]) == [2]"],
    ),
    "a cached property that is now read": (
        ORDER + "def f(order): return len(order.prices)",
        ORDER + "def f(order): return order.total",
        ["f(Order([1, 2])) == 3"],
    ),
    "another kind": ("def f(n): return str(n)", "def f(n): return n + 1", ["f(3) == 4"]),
    "a list": ("def f(xs): return iter(xs)", "def f(xs): return list(xs)", ["f([1]) == [1]"]),
    "a result in place of none": ("def f(n): n + 1", "def f(n): return n + 1", ["f(3) == 4"]),
    "a changed argument": (
        "def f(xs): return sorted(xs)[0]",
        "def f(xs):\n    xs.sort()\n    return xs[0]",
        ["f(xs := [3, 1]) == 1", "xs == [1, 3]"],
    ),
    "a result from code that changed its argument all along": (
        "def f(xs):\n    xs.sort()\n    xs[-1]",
        "def f(xs):\n    xs.sort()\n    return xs[-1]",
        ["f([3, 1]) == 3"],
    ),
    "a refusal": (
        "def f(n): return n",
        "def f(n):\n    if n <= 0: raise ValueError\n    return 2 * n",
        ["f(3) == 6"],
    ),
    "an input outside the hints": (
        "def f(n: int, text: str): return text",
        "def f(n: int, text: str): return text if n < 5 else text.upper()",
        ["f(7, 'a') == 'A'", "f(4, 12) == 12"],
    ),
    "a name that came back, which was the bug": (
        "from datetime import *\ndef f(t, form): return t.hour if form == 'H' else form",
        "from datetime import *\ndef f(t, form):\n"
        "    return t.hour if form == 'H' else str(t.year) if form in ('Y', 'YY') else form",
        ["f(time(3), 'H') == 3", "f(datetime(2024, 5, 1), 'Y') == '2024'"],
    ),
}


@pytest.mark.parametrize(("old", "new", "checks"), ASKED_FOR.values(), ids=ASKED_FOR)
def test_no_objection_to(gathered, old, new, checks):
    found = gathered(failing(*checks), old, new)
    assert found.comparison.changed
    assert found.regressions == ()


def test_a_new_signature_leaves_nothing_to_compare(gathered):
    found = gathered(
        failing("f(1, by=3) == 3"), "def f(n): return n", "def f(n, by): return n * by"
    )
    assert (found.regressions, found.comparison.compared) == ((), 0)
    assert found.comparison.inputs


def test_a_constant_is_compared_through_the_functions_that_use_it(gathered):
    old = {
        "rates.py": "RATE = -0.2\n",
        "m.py": "from rates import RATE\n"
        "def gross(net):\n    return net + net * RATE\n"
        "def tax(net):\n    return net * RATE\n",
    }
    found = gathered(failing("gross(100) == 120"), old, {"rates.py": "RATE = 0.2\n"}).comparison
    assert {change.call.partition("(")[0] for change in found.changed_results} == {"gross", "tax"}
    assert found.gap == ""


def test_a_default_and_a_field_are_compared(gathered):
    old = """
        import dataclasses
        @dataclasses.dataclass
        class Policy:
            name: str
            tries: int = 1
        def waits(policy, step=1):
            return [step * n for n in range(policy.tries)]
        """
    new = old.replace("int = 1", "int = 3").replace("step=1", "step=2")
    found = gathered(failing("waits(Policy('quick')) == [0, 2, 4]"), old, new).comparison
    assert ("[0]", "[0, 2, 4]") in [(each.before, each.after) for each in found.changed_results]


def test_an_object_that_a_test_built_goes_by_its_class_and_into_no_test(gathered):
    old = """
        class Till:
            def __init__(self):
                self._sums = []
            def add(self, price):
                self._sums.append(price)
            def total(self, off, rounding):
                return rounding(sum(self._sums) + off)
        """
    tests = """
        def test_fails():
            till = Till()
            till.add(30)
            assert till.total(5, lambda n: n) == 25
        """
    found = gathered(tests, old, old.replace("+ off", "- off")).comparison
    change = found.changed_results[0]
    off = int(re.fullmatch(r"<Till>.total\((\d+), <lambda>\) in test_fails", change.call)[1])
    assert (change.before, change.after, found.test) == (str(30 + off), str(30 - off), "")


def test_no_test_is_suggested_that_would_not_pass(gathered):
    old = """
        def command(function):
            def run():
                return [function(3), function(8)]
            return run
        @command
        def main(n):
            return n - 1
        """
    found = gathered(failing("main() == [4, 9]"), old, old.replace("- 1", "+ 1")).comparison
    assert found.changed_results[0].call.startswith("main(")
    assert found.test == ""


def test_old_code_that_hangs_is_still_compared(gathered):
    old = "def f(n):\n    while n == 50: pass\n    return 2 * n\n"
    found = gathered(failing("f(50) == 100"), old, "def f(n):\n    return 2 * n\n").comparison
    assert found.changed_results == (ChangedResult("f(50)", "does not finish", "100"),)


def test_the_clock_is_no_difference(gathered):
    old = "import time\ndef f(kg):\n    return kg + time.time() // 0.1\n"
    found = gathered(failing("f(3)"), old, old.replace("kg + time", "kg + 0 + time")).comparison
    assert (found.changed_results, found.compared) == ((), 0)


def test_every_program_sees_the_same_state_of_a_module(gathered):
    old = "SEEN = []\ndef add(n): SEEN.append(n)\ndef count(extra): return len(SEEN) + extra\n"
    new = old.replace("len(SEEN) + extra", "extra + len(SEEN)")
    found = gathered(failing("not add(4)", "count(2) == 3"), old, new).comparison
    assert (found.changed_results, found.gap) == ((), "")
    assert found.compared


def test_a_call_in_another_thread_is_recorded(gathered):
    tests = """
        from concurrent.futures import ThreadPoolExecutor
        def test_fails():
            with ThreadPoolExecutor() as threads:
                assert threads.submit(f, 50).result()
        """
    found = gathered(tests, "def f(n): return n < 50", "def f(n): return n <= 50").comparison
    assert found.changed_results == (ChangedResult("f(50)", "False", "True"),)


def test_a_stub_that_is_filled_beside_a_repair_is_not_among_the_changed_results(gathered):
    old = "def f(n): raise NotImplementedError\ndef total(n): return n + 2\n"
    new = "def f(n): return n\ndef total(n): return n * 2\n"
    found = gathered(failing("f(1) == 1", "total(30) == 60"), old, new)
    assert [each.call[:6] for each in found.comparison.changed_results] == ["total("] * 3
