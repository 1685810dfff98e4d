import pytest

from pytest_lats.errors import SettingsError
from pytest_lats.patch.files import SourceFile
from pytest_lats.suite.scope import SuiteScope
from pytest_lats.suite.spec import check_spec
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
    assert list(SuiteScope(SourceFile("m.py", CODE), name).subjects) == subjects


def test_a_nested_function_is_mutated_as_part_of_its_holder():
    found = SuiteScope(SourceFile("m.py", CODE), "total").mutants({"3", "4", "5"})
    assert any("item - 1" in m.source and m.source.startswith("def total") for m in found)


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
    assert [unit.qualname for unit in SuiteScope(SourceFile("m.py", code), None).units] == ["_used"]


def test_private_code_is_called_where_a_subclass_or_another_module_makes_it_public():
    code = b"""
class _Base:
    def size(self): return 1
class Box(_Base): pass
class _Parser:
    def parse(self): return 2
class _Unused:
    def idle(self): return 3
"""
    scope = SuiteScope(SourceFile("m.py", code), used_elsewhere=frozenset({"_Parser"}))
    assert list(scope.subjects) == ["_Base.size", "_Parser.parse"]


def test_a_changed_helper_is_reached_through_its_callers_and_only_its_changed_lines_count():
    code = b"def a(): return _b()\ndef _b():\n    n = 1\n    return (\n n)\ndef c(): return 3\n"
    scope = SuiteScope(SourceFile("m.py", code), lines=frozenset({5}))
    assert list(scope.subjects) == ["a"]
    assert scope.goals({"1", "3", "4", "6"}) == {"4"}
