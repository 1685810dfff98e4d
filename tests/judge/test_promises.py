"""What the code says of itself: the examples in its docstrings, and its return hints."""

import pytest

from pytest_lats.judge.decision import decide

CLAMP = '''
def f(x):
    """Keep x between 0 and 10.

    {}
    """
    {}
'''
TESTS = "def test_fails():\n    assert f(15) == 10\n"
STUB, OLD, NEW = "raise NotImplementedError", "return max(x, 0)", "return min(x, 10)"


def judged(gathered, example, old, new=NEW, new_example=None):
    before, after = CLAMP.format(example, old), CLAMP.format(new_example or example, new)
    return gathered(TESTS, before, after, challenge=False)


@pytest.mark.parametrize("old", [OLD, STUB])
@pytest.mark.parametrize(
    "example", [">>> f(-5)\n    0", "f(-5) -> 0", ">>> low = -5\n    >>> f(low)\n    0"]
)
def test_an_example_that_passed_or_is_a_stubs_must_hold(gathered, example, old):
    decision = decide(judged(gathered, example, old))
    assert decision.reason.startswith("It breaks an example in the docstring of f: ")
    assert (decision.verdict, decision.answerable) == ("suspect", ())


@pytest.mark.parametrize(
    ("example", "old"),
    [
        (">>> f(-5)\n    7", OLD),  # It was wrong before.
        (">>> f(reading)\n    0", STUB),  # Only its reader has that name.
        (">>> low = reading\n    >>> f(low)\n    0", STUB),  # The same, step by step.
        (">>> f(len(open('log', 'w').name) - 8)\n    0", OLD),  # It would write a file.
    ],
)
def test_an_example_that_never_held_or_cannot_run_is_no_promise(gathered, example, old):
    found = judged(gathered, example, old)
    assert (decide(found).verdict, found.examples) == ("solved", ())


@pytest.mark.parametrize("example", [">>> f(-5) + f(7)", ">>> f(-5)"])
def test_a_doctest_that_shows_no_output_promises_nothing(gathered, example):
    assert decide(judged(gathered, example, STUB)).verdict == "solved"


def test_a_rewritten_example_needs_a_reason(gathered):
    found = judged(gathered, ">>> f(-5)\n    0", OLD, new_example=">>> f(-5)\n    -5")
    assert decide(found).answerable
    assert found.warnings == ("The patch changes or deletes the example `f(-5)` in m.py.",)


def test_the_example_of_a_caller_counts_too(gathered):
    caller = 'def g(x):\n    """\n    >>> g(-1)\n    1\n    """\n    return f(x) + 1\n'
    old, new = (f"def f(x):\n    {body}\n{caller}" for body in (OLD, NEW))
    reason = decide(gathered(TESTS, old, new, challenge=False)).reason
    assert reason == "It breaks an example in the docstring of g: `g(-1)` gives 1."


def test_the_example_of_the_module_counts_too(gathered):
    old, new = (f'"""\n>>> f(-5)\n0\n"""\ndef f(x):\n    {body}\n' for body in (OLD, NEW))
    reason = decide(gathered(TESTS, old, new, challenge=False)).reason
    assert reason == "It breaks an example in the docstring of m.py: >>> f(-5)\n0"


BOX = """
class Box:
    def __init__(self, n): self.n = n
    def __repr__(self): return f"Box({self.n})"
"""


@pytest.mark.parametrize(
    ("shown", "old", "new", "verdict"),
    [
        ("Box(0)", STUB, "return Box(0) if x < 0 else min(x, 10)", "solved"),
        ("Box(0)", "return Box(0)", "return Box(x) if x < 0 else min(x, 10)", "suspect"),
        ("((1, 2), 0.5)", STUB, "return ((1, 2), 0.5) if x < 0 else min(x, 10)", "solved"),
        ("{0.5}", STUB, "return {0.5} if x < 0 else min(x, 10)", "solved"),
        ("-0.3", STUB, "return -0.1 - 0.2 if x < 0 else min(x, 10)", "solved"),
    ],
)
def test_an_example_may_show_any_value(gathered, shown, old, new, verdict):
    versions = (BOX + CLAMP.format(f">>> f(-5)\n    {shown}", body) for body in (old, new))
    found = gathered(TESTS, *versions, challenge=False)
    assert (decide(found).verdict, len(found.examples)) == (verdict, 1)


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("-> Decimal: ...", "-> Decimal: return n / 1.5", "Decimal"),
        ("-> Decimal: ...", "-> float: return n / 1.5", "Decimal"),
        ("-> 'int': return n", "-> 'int': return n / 1.5", "int"),
        ("-> int: ...", "-> int: return 10 if n > 14 else None", "int"),
        ("-> int: return n / 1", "-> int: return n / 1.5", ""),
        ("-> float: ...", "-> float: return min(n, 10)", ""),
        ("-> int | None: ...", "-> int | None: return 10 if n > 14 else None", ""),
        ("-> 'Unknown': ...", "-> 'Unknown': return n - 5", ""),
    ],
)
def test_a_result_must_fit_a_stubs_hint_or_one_that_held(gathered, old, new, hint):
    versions = (f"from decimal import Decimal\ndef f(n) {each}\n" for each in (old, new))
    broken = gathered(TESTS, *versions).broken_promises
    assert [each.sentence.split("`")[1] for each in broken] == ([hint] if hint else [])
