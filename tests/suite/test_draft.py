import textwrap

import pytest

from pytest_lats.suite.draft import Draft, objection
from tests.support.projects import fenced


def read(*replies, taken=(), is_cut=False):
    draft = Draft("shop.cart", {"total"}, set(taken))
    for reply in replies:
        draft.read(fenced(reply), is_cut=is_cut)
    return {test.name: test for test in draft.tests()}


def test_a_test_keeps_its_text_and_takes_only_what_it_needs():
    text = textwrap.dedent("""\
        # Cents, in octal for fun.
        @pytest.mark.parametrize("extra", [0o600, 1_000])
        def test_adds(prices, extra):
            assert total(prices) < extra  # it's small
    """)
    head = """
        import os
        from decimal import Decimal

        def total(prices): return 3
        ONE, UNUSED = Decimal(1), 2
        os.environ["A"] = "for every test"

        @pytest.fixture
        def prices():
            return [ONE]

        @pytest.fixture(autouse=True)
        def everywhere(): ...
    """
    [test] = read(textwrap.dedent(head) + "\n" + text).values()
    assert test.text == text
    assert test.helpers == (
        "ONE, UNUSED = Decimal(1), 2\n",
        "@pytest.fixture\ndef prices():\n    return [ONE]\n",
    )
    assert set(test.imports) == {
        "import pytest",
        "from decimal import Decimal",
        "from shop.cart import total",
    }


def test_a_later_reply_replaces_by_name_and_may_use_earlier_helpers():
    first = "N = 1\nM = 2\ndef test_a(): assert total(N)\ndef test_b(): assert total(M)"
    before, after = read(first), read(first, "N = 5\ndef test_c(): assert total(M)")
    assert list(after) == ["test_a", "test_b", "test_c"]
    assert (after["test_a"].helpers, after["test_c"].helpers) == (("N = 5\n",), ("M = 2\n",))
    assert after["test_a"].key != before["test_a"].key  # so that it is run again
    assert after["test_b"].key == before["test_b"].key


def test_the_test_files_own_names_are_not_defined_again():
    reply = "from other import make\ndef cart(): ...\ndef test_a(): assert make(cart())"
    [test] = read(reply, taken={"make", "cart"}).values()
    assert (test.imports, test.helpers) == ((), ())


def test_the_last_test_of_a_reply_that_was_cut_off_is_not_trusted():
    reply = "def test_a():\n    assert total(1)\ndef test_b():\n    assert total(2) == 1"
    assert list(read(reply, is_cut=True)) == ["test_a"]


@pytest.mark.parametrize(
    "body",
    [
        "total([])",
        "total([]); assert 1 + 1 == 2",
        "assert total([]) == total([])",
        "assert total([]) is not None",
        "assert total([]) or True",
        "if total([]): assert total([]) == 1",
        "assert eval('total([])') == total([1])",
        "import ctypes; assert total(ctypes.CDLL(None)) == 1",
        "with pytest.raises(Exception): total(1)",
    ],
)
def test_a_test_that_checks_nothing_or_hides_what_it_does_is_not_tried(body):
    assert objection(read(f"def test_it(capsys):\n    {body}")["test_it"])


@pytest.mark.parametrize(
    "body",
    [
        "items = [1]; total(items); assert items == []",
        "total([]); assert capsys.readouterr().out == 'empty'",
        "with pytest.raises(ValueError): total(1)",
        "assert total(1) is total(1)",
    ],
)
def test_an_effect_or_an_error_counts_as_a_check(body):
    assert objection(read(f"def test_it(capsys):\n    {body}")["test_it"]) is None


def test_a_test_gets_ruffs_safe_fixes_and_is_left_out_for_any_other_finding():
    draft = Draft("m", {"f"}, set())
    draft.read(
        "```python\n"
        "def test_split():\n    assert f() == [\n        'a'\n        'b',\n        0o7,\n    ]\n"
        "def test_unused():\n    unused = f()\n    assert f()\n"
        "```"
    )
    split, unused = draft.tests()
    assert "('a'\n        'b'),\n        0o7," in split.text
    assert objection(split) is None
    assert objection(unused).startswith("ruff finds F841")
