import pytest
from pytest_lats.suite.written_tests import read_tests

from pytest_lats.probes.suite.cases import ModuleAddress
from tests.support.projects import fenced

ADDRESS = ModuleAddress("shop.cart", "shop/cart.py")


def read(code):
    return list(read_tests(fenced(code), "total", ADDRESS, {"total"}))


def test_a_test_takes_its_imports_and_helpers_but_no_copy_of_the_code():
    [case] = read("""
        import os
        from decimal import Decimal
        from shop.cart import total

        def total(prices): return 3
        PRICES = [Decimal(1), Decimal(2)]

        def test_adds():
            "Adds."
            unused = 4
            assert total(PRICES) == 3
    """)
    assert case.name == "test_adds"
    assert case.statements == ("PRICES = [Decimal(1), Decimal(2)]", "assert total(PRICES) == 3")
    assert case.imports == ("from decimal import Decimal", "from shop.cart import total")


@pytest.mark.parametrize(
    "body",
    [
        "total([])",
        "total([]); assert 1 + 1 == 2",
        "assert total([]) == total([])",
        "assert total([]) is not None",
        "assert total([]) or True",
        "if total([]): assert total([]) == 1",
        "pytest.skip(); assert total([]) == 1",
        "import subprocess; assert total(subprocess.getoutput('ls')) == 1",
        "assert eval('total([])') == total([1])",
        "with pytest.raises(Exception): total(1)",
    ],
)
def test_a_test_that_checks_nothing_or_hides_what_it_does_is_not_tried(body):
    assert read(f"def test_it(capsys):\n    {body}") == []


@pytest.mark.parametrize(
    "body",
    [
        "items = [1]; total(items); assert items == []",
        "total([]); assert capsys.readouterr().out == 'empty'",
        "with pytest.raises(ValueError): total(1)",
    ],
)
def test_an_effect_or_an_error_counts_as_a_check(body):
    assert len(read(f"def test_it(capsys):\n    {body}")) == 1
