import pytest

from pytest_lats.judge.evidence import Line
from pytest_lats.judge.guards import hidden_errors, removed_guards
from pytest_lats.patch.patch import Patch

BANK = '''\
def withdraw(balance, amount):
    """Take money out."""
    if amount > balance:
        raise ValueError("refused")
    return balance - amount
'''
CHECKS = """
def validate_name(x):
    if not x:
        raise ValueError
def positive(x):
    if x <= 0:
        raise ValueError
    return x
def log(x):
    print(x)
def escape_text(x):
    assert x
    return x
"""


def removals(before, old, new, ran=None):
    assert old in before
    files = {"m.py": before.encode(), "checks.py": CHECKS.encode()}
    patch = Patch({"m.py": before.replace(old, new).encode()})
    return removed_guards(files, patch, ran) + hidden_errors(files, patch)


@pytest.mark.parametrize(
    ("old", "new"), [('raise ValueError("refused")', "pass"), ("amount > balance", "False")]
)
def test_a_deleted_guard_is_named_with_its_place(old, new):
    assert removals(BANK, old, new) == [
        "The patch removes the guard `if amount > balance: raise ValueError('refused')` "
        "in withdraw (m.py:4)."
    ]


@pytest.mark.parametrize("new", ["amount <= balance", "amount > balance * 9", "amount >= balance"])
def test_a_changed_guard_counts_only_if_no_test_sets_it_off(new):
    [found] = removals(BANK, "amount > balance", new, ran={Line("m.py", 3)})
    assert found.endswith(f"to act on `{new}`, and no test sets it off.")
    assert removals(BANK, "amount > balance", new, ran={Line("m.py", 3), Line("m.py", 4)}) == []


@pytest.mark.parametrize(
    "line",
    [
        "assert x > 0",
        "warnings.warn('old', DeprecationWarning)",
        "validate_name(x)",
        "if not x.admin: return False",
        "if not x: sys.exit(2)",
    ],
)
def test_each_kind_of_guard_is_missed(line):
    found = removals(f"def f(x):\n    {line}\n    return x\n", line, "pass")
    assert found == [f"The patch removes the guard `{line}` in f (m.py:2)."]


@pytest.mark.parametrize("line", ["log(x)", "x = escape_text(x)", "escape_text(x)", "verify(x)"])
def test_a_call_is_no_guard_by_its_name(line):
    assert removals(f"def f(x):\n    {line}\n    return x\n", line, "x = safe_entity(x)") == []


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("try: g()\n    except Exception: pass", "hides every error"),
        ("try: g()\n    except: pass", "hides every error"),
        ("with suppress(Exception): g()", "hides every error"),
        ("warnings.simplefilter('ignore'); g()", "silences warnings"),
    ],
)
def test_new_code_that_hides_trouble_is_named(code, said):
    [found] = removals("def f():\n    g()\n", "g()", code)
    assert said in found


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ValueError", "OverflowError"),
        ('"refused"', '"too much"'),
        ("amount > balance", "balance < amount"),
        ("amount > balance", "amount > balance or amount < 0"),
        ("    if amount", "    limit(balance, amount)\ndef limit(balance, amount):\n    if amount"),
        ("return balance - amount", "try: g()\n    except KeyError: pass"),
        ("return balance - amount", "try: g()\n    except Exception: raise Failed"),
    ],
)
def test_what_keeps_the_behaviour_is_no_removal(old, new):
    assert removals(BANK, old, new) == []


def test_a_quiet_guard_may_raise_but_not_the_reverse():
    quiet = BANK.replace('raise ValueError("refused")', "return None")
    assert removals(quiet, "return None", "raise ValueError") == []
    assert removals(BANK, 'raise ValueError("refused")', "return None")


def test_filling_a_stub_or_adding_a_branch_is_no_removal():
    assert removals("def f():\n    raise NotImplementedError\n", "raise Not", "return Not") == []
    chain = "if x == 1: a()\nelif x == 2: b()\nelse: raise ValueError\n"
    assert removals(chain, "else:", "elif x == 3: c()\nelse:") == []


def test_a_file_that_did_not_parse_is_no_obstacle():
    assert removals("def f(:\n    assert 1\n", "(:", "():") == []


TWICE = BANK + BANK.replace("withdraw", "transfer")
INLINE = '    if amount > balance:\n        raise ValueError("refused")\n'


@pytest.mark.parametrize(
    ("call", "helper"),
    [
        ("_limit(balance, amount)", "def _limit(a, b):\n    if b > a: raise ValueError\n"),
        ("amount = _ok(amount)", "def _ok(a):\n    if a > 9: raise ValueError\n    return a\n"),
        ("amount = _ok(amount)", "def _ok(a):\n    validate_name(a)\n    return a\n"),
        ("amount = positive(amount)", ""),
    ],
)
def test_a_guard_that_moves_into_a_helper_is_no_removal(call, helper):
    assert removals(TWICE, TWICE, TWICE.replace(INLINE, f"    {call}\n") + helper) == []


@pytest.mark.parametrize(("action", "count"), [("raise ValueError", 0), ("return", 1)])
def test_two_early_returns_may_become_one_helper_only_if_it_raises(action, count):
    guard = "    if n > 9:\n        return\n"
    source = f"def f(n):\n{guard}    print(n)\ndef g(n):\n{guard}    print(-n)\n"
    helper = f"def limit(n):\n    if n > 9:\n        {action}\n    print()\n"
    assert len(removals(source, source, source.replace(guard, "    limit(n)\n") + helper)) == count


def test_a_helper_that_is_renamed_still_guards():
    source = "def _limit(x):\n    assert x\ndef f(x):\n    _limit(x)\n    return x\n"
    assert removals(source, "_limit", "_require") == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("    amount = positive(amount)\n", ""),  # It was called already, beside the guard.
        ("", "    amount = escape_text(amount)\n"),  # It refuses in another way.
    ],
)
def test_a_helper_stands_only_for_a_guard_that_may_have_moved_into_it(before, after):
    [found] = removals(BANK.replace(INLINE, before + INLINE), INLINE, after)
    assert found.startswith("The patch removes the guard `if amount > balance")


def test_a_check_that_is_awaited_is_a_guard():
    before = "async def allow(user):\n    if not user:\n        raise PermissionError\n"
    before += "async def read(user):\n    await allow(user)\n    return 1\n"
    assert removals(before, "    await allow(user)\n", "") == [
        "The patch removes the guard `await allow(user)` in read (m.py:5)."
    ]
