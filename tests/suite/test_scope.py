import pytest

from pytest_lats.errors import SettingsError
from pytest_lats.patch.files import SourceFile
from pytest_lats.suite.scope import Scope, check_spec
from tests.support.projects import write

CODE = b"""
def total(items):
    def price(item):
        return item + 1
    return sum(map(price, items))
def _helper(): return 1
def later(): ...
def main(): return 0
class Cart:
    def __init__(self): self.n = 0
    def add(self): self.n += 1
    def _reset(self): self.n = 0
"""


@pytest.mark.parametrize(
    ("name", "subjects"),
    [
        (None, ["total", "Cart", "Cart.add"]),
        ("Cart", ["Cart", "Cart.add"]),
        ("Cart.add", ["Cart.add"]),
        ("_helper", ["_helper"]),
        ("later", []),
    ],
)
def test_private_names_are_called_only_when_named(name, subjects):
    assert list(Scope(SourceFile("m.py", CODE), name).subjects) == subjects


def test_a_nested_function_is_mutated_as_part_of_its_holder():
    found = Scope(SourceFile("m.py", CODE), "total").mutants({"3", "4", "5"})
    assert any("item - 1" in m.source and m.qualname == "total" for m in found)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gone.py", "does not exist"),
        ("", "is not a Python file"),
        ("m.py::totl", "did you mean total?"),
        ("m.py::add", "did you mean Cart.add?"),
        ("m.py::total.price", "is local"),
        ("test_m.py", "holds tests"),
        ("my-script.py", "cannot import"),
        ("broken.py", "not valid Python"),
    ],
)
def test_a_bad_spec_is_refused_with_its_remedy(tmp_path, spec, message):
    write(tmp_path, {"m.py": CODE, "test_m.py": "", "my-script.py": "", "broken.py": "def"})
    check_spec("./m.py::Cart::add", tmp_path)
    with pytest.raises(SettingsError) as caught:
        check_spec(spec, tmp_path)
    assert message in str(caught.value)


def test_a_helper_that_runs_only_on_import_is_not_measured():
    code = b"def _fill(): return 1\ndef _used(): return 2\nA = _fill()\nB = [_used]\n"
    assert [unit.qualname for unit in Scope(SourceFile("m.py", code), None).units] == ["_used"]
