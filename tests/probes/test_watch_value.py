import pytest

from pytest_lats.errors import Rejected
from pytest_lats.probes.watch_value import ValueSeen, WatchValue, check_expression
from tests.support.executors import run
from tests.support.projects import runner_for, write

SECRET = "hunter2-0123456789abcdef"
SHOP = """\
import os
RATES = {"a": [1.0, 2.0]}
class Cart:
    def __init__(self):
        self.__size = 3
def total(cart, password=os.environ["DB_PASSWORD"], long="x" * 9000):
    for n in range(100):
        price = max(
            n, 1
        )
    return price
def unused(x):
    return x
"""
TEST = "import shop\ndef test(): shop.total(shop.Cart())"


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("watch"), {"shop.py": SHOP, "test_shop.py": TEST})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DB_PASSWORD", SECRET)
        executor = runner_for(folder)
    with executor:
        yield executor


def values(runner, line, expression):
    done = run(runner, probe=WatchValue("shop.py", line, expression))
    assert done.having("passed")
    return [seen.text for seen in done.events_of(ValueSeen)]


@pytest.mark.parametrize(
    ("line", "expression", "wanted"),
    [
        (9, "n", ["0", "1", "2", "3", "4"]),
        (8, "n", ["0", "1", "2", "3", "4"]),
        (2, "RATES['a'][-1:]", ["[2.0]"]),
        (11, "cart.__size", ["3"]),
        (11, "nothing", ["raised NameError: name 'nothing' is not defined"]),
        (11, "long", ["'" + "x" * 399 + "..."]),
        (13, "x", []),
    ],
)
def test_the_first_values_at_a_line(runner, line, expression, wanted):
    assert values(runner, line, expression) == wanted


def test_a_value_that_the_line_makes_is_seen_after_it(runner):
    assert values(runner, 8, "price")[0] == "1"


@pytest.mark.parametrize(
    "expression", ["password", "password[:6]", "os.environ['DB_PASSWORD'][:6]"]
)
def test_a_secret_is_not_shown_even_in_parts(runner, expression):
    [text] = values(runner, 11, expression)
    assert SECRET[:6] not in text


@pytest.mark.parametrize(
    "text",
    ["f()", "a[f()]", "a + b", "(a := 1)", "[x for x in a]", "1", "", "a b", "a\0", "a." * 500],
)
def test_anything_but_names_attributes_and_indexing_is_refused(text):
    with pytest.raises(Rejected):
        check_expression(text)
