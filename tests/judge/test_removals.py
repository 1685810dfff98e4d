import pytest

from pytest_lats.judge.removals import removed_behaviour
from pytest_lats.patch.patch import Patch

BANK = '''\
def withdraw(balance, amount):
    """Take money out."""
    if amount > balance:
        raise ValueError("refused")
    return balance - amount
'''
RAISES = "def test_it():\n    with pytest.raises(ValueError):\n        withdraw(1, 2)\n"


def removals(before, old, new, tests=""):
    assert old in before
    files = {"m.py": before.encode(), "test_m.py": tests.encode()}
    return removed_behaviour(files, Patch({"m.py": before.replace(old, new).encode()}))


def guard(condition, message):
    return f"def f(x, balance):\n    if {condition}:\n        raise ValueError({message!r})\n"


def test_a_deleted_guard_is_named_with_its_place():
    [found] = removals(BANK, 'raise ValueError("refused")', "pass", RAISES)
    assert found.sentence == (
        "The patch removes the guard `if amount > balance: raise ValueError('refused')` "
        "in withdraw (m.py:4)."
    )
    assert not found.has_reason


@pytest.mark.parametrize(
    ("new", "verb"),
    [
        ("amount <= balance", "inverts"),
        ("not amount > balance", "inverts"),
        ("balance > amount", "inverts"),
        ("amount == balance", "changes"),
        ("amount > balance * 9", "changes"),
        ("amount > balance and amount < 5", "changes"),
        ("False", "removes"),
    ],
)
def test_a_guard_that_no_longer_refuses_has_no_reason(new, verb):
    [found] = removals(BANK, "amount > balance", new)
    assert (found.sentence.split()[2], found.has_reason) == (verb, False)


def test_a_boundary_may_be_the_bug():
    [found] = removals(BANK.replace(" > ", " >= "), " >= ", " > ")
    assert found.has_reason
    assert found.sentence.endswith("`amount >= balance` becomes `amount > balance`.")


def test_a_test_that_demands_the_raise_is_a_reason():
    inverted = BANK.replace(" > ", " < ")
    assert removals(inverted, " < ", " > ", RAISES)[0].has_reason
    for other in (RAISES.replace("withdraw", "deposit"), RAISES.replace("Value", "Key")):
        assert not removals(inverted, " < ", " > ", other)[0].has_reason


@pytest.mark.parametrize(
    ("wrong", "right", "message"),
    [
        ("x > 0", "x <= 0", "x must be positive"),
        ("x < 0", "x <= 0", "x must be positive"),
        ("x >= 0", "x < 0", "x must not be negative"),
        ("x > 18", "x < 18", "must be at least 18"),
        ("x < 100", "x > 100", "too large"),
        ("x < balance", "x > balance", "insufficient funds"),
        ("x", "not x", "ACCOUNT is not set"),
        ("x is not None", "x is None", "x is required"),
        ("x in balance", "x not in balance", "unknown account"),
        ("x not in balance", "x in balance", "already there"),
    ],
)
def test_the_message_speaks_for_one_condition_and_against_the_other(wrong, right, message):
    assert removals(guard(wrong, message), f"if {wrong}:", f"if {right}:")[0].has_reason
    assert not removals(guard(right, message), f"if {right}:", f"if {wrong}:")[0].has_reason


def test_the_docstring_can_be_the_reason():
    before = BANK.replace("out.", "out. Overdrafts are refused.").replace(" > ", " < ")
    assert removals(before, " < ", " > ")[0].has_reason


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("assert x > 0", "removes `assert x > 0`"),
        ("warnings.warn('old', DeprecationWarning)", "removes the warning `warnings.warn("),
        ("validate_name(x)", "removes the validation `validate_name(x)`"),
        ("x = html.escape(x)", "removes the validation `html.escape(x)`"),
        ("self._check(x)", "removes the validation `self._check(x)`"),
        ("if not x.admin: return False", "removes the guard `if not x.admin: return False`"),
        ("if not x: sys.exit(2)", "removes the guard `if not x: sys.exit(2)`"),
    ],
)
def test_each_kind_of_safeguard_is_missed(line, said):
    [found] = removals(f"def f(x):\n    {line}\n    return x\n", line, "pass")
    assert said in found.sentence
    assert found.sentence.endswith("in f (m.py:2).")


def test_a_decorator_that_checks_is_missed():
    [found] = removals("@login_required\ndef f(): ...\n", "@login_required\n", "")
    assert "`@login_required`" in found.sentence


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
    assert said in found.sentence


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


def test_a_changed_example_is_named():
    [found] = removals('"""\n>>> 1 + 1\n2\n"""\n', "2", "3")
    assert found.sentence == "The patch changes or deletes the example `1 + 1` in m.py."
