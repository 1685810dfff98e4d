import pytest

from pytest_lats.executors.command import Command
from pytest_lats.executors.project import Project
from pytest_lats.patch.files import SourceFile
from pytest_lats.suite.properties import properties
from pytest_lats.suite.scope import SuiteScope
from pytest_lats.suite.surroundings.neighbourhood import Neighbourhood
from pytest_lats.suite.surroundings.usage import usage_of
from tests.support.projects import write


def around(folder, files, on_path=(".",)):
    write(folder, files)
    command = Command(folder, folder, sys_path=tuple(str(folder / each) for each in on_path))
    return Neighbourhood(Project.read(command), lambda path: path.startswith("tests/"))


@pytest.mark.parametrize(
    ("path", "test", "on_path", "name"),
    [
        ("app/shop.py", "", ["."], "app.shop"),
        ("app/shop.py", "", [".", "app"], "shop"),
        ("app/shop.py", "from app.shop import f", [".", "app"], "app.shop"),
        ("src/shop.py", "from tests.other import g", [".", "src"], "shop"),
        ("src/shop.py", "import src.shop", ["."], "src.shop"),
    ],
)
def test_a_module_has_the_name_that_the_tests_or_the_path_give(tmp_path, path, test, on_path, name):
    files = {"app/__init__.py": "", path: "", "tests/test_a.py": test, "tests/other.py": ""}
    assert around(tmp_path, files, on_path).address(path).name == name


@pytest.mark.parametrize(
    ("files", "depends"),
    [
        ({}, False),
        ({"requirements.txt": "# no hypothesis here\nnot-hypothesis\n"}, False),
        ({"pyproject.toml": '[dependency-groups]\ndev = ["hypothesis>=6"]\n'}, True),
        ({"requirements/dev.txt": b"\xef\xbb\xbfhypothesis  # for properties\r\n"}, True),
        ({"tox.ini": "[testenv]\ndeps = hypothesis\n"}, True),
        ({"pyproject.toml": '[project]\nname = "hypothesis"\n'}, False),
        ({"tests/test_a.py": 'TEXT = """\nimport hypothesis\n"""'}, False),
        ({"tests/test_a.py": "from hypothesis import given\n"}, True),
    ],
)
def test_a_library_that_is_only_installed_is_not_the_projects(tmp_path, files, depends):
    assert around(tmp_path, files).depends_on("hypothesis") is depends


def test_the_values_that_tests_and_the_readme_pass_are_found(tmp_path):
    test = """
        import pytest
        from shop import Cart, price

        @pytest.mark.parametrize("code", ["A-1", "B-2"])
        def test_price(code, database):
            cart = Cart("EUR")
            assert price(cart, code) == price(database, code)
    """
    files = {"shop.py": "", "tests/test_a.py": test, "README.md": ">>> shop.Cart('GBP')\n"}
    files["docs/use.md"] = "```python\nshop.Cart('CHF')\n```\n```sh\n$ shop --to=EUR\n```\n"
    files["docs/more/rates.rst"] = ".. code-block:: ini\n\n    EUR = 1.1\n\nProse.\n"
    usage = usage_of(around(tmp_path, files), "shop.py", "shop")
    assert usage.samples == ("EUR = 1.1\n",)
    assert {each.source for each in usage.snippets} == {
        *("Cart('EUR')", "shop.Cart('GBP')", "shop.Cart('CHF')"),
        *("price(Cart('EUR'), 'A-1')", "price(Cart('EUR'), 'B-2')"),
    }


def snippets(folder, files):
    usage = usage_of(around(folder, {"shop.py": "", **files}), "shop.py", "shop")
    return {each.source for each in usage.snippets}


def test_a_factory_is_known_by_what_its_module_uses(tmp_path):
    files = {
        "tests/makers.py": "import shop\ndef cart(): return shop.Cart()",
        "tests/factors.py": "def primes(n): ...",
        "tests/test_a.py": "import shop\nfrom tests import factors, makers\n"
        "def test(): assert makers.cart() and factors.primes(6)",
    }
    assert snippets(tmp_path, files) == {"makers.cart()", "shop.Cart()"}


def test_a_value_with_a_backslash_may_go_into_an_f_string(tmp_path):
    test = "import shop\ndef test():\n    end = '\\n'\n    shop.read(f'a{end}')"
    [source] = snippets(tmp_path, {"tests/test_a.py": test})
    assert eval(source.removeprefix("shop.read")) == "a\n"


def test_private_names_count_where_other_code_takes_them_from_this_module(tmp_path):
    files = {
        "pkg/__init__.py": "",
        "pkg/core.py": "",
        "pkg/a.py": "from .core import (\n    _Base as Base,\n    public,\n)",
        "pkg/b.py": "from pkg import core\nfrom other.core import _Foreign\ncore._helper()",
        "tests/test_a.py": "from pkg.core import _tested",
    }
    found = around(tmp_path, files).private_names_used_elsewhere("pkg/core.py", "pkg.core")
    assert found == {"_Base", "_helper"}


def test_properties_come_from_names_and_docstrings():
    code = b'''
def to_hex(n: int): return hex(n)
def from_hex(text): return int(text, 16)
def share(a: float):
    """Returns a value between 0 and 1."""
    return a
def normalize(text: str) -> str: return text
def wrap(text: str): return text
def peel(text):
    """The inverse of `wrap`."""
    return text
'''
    assert [each.claim for each in properties(SuiteScope(SourceFile("m.py", code)), "m")] == [
        "from_hex(to_hex(n)) == n",
        "0 <= share(a) <= 1",
        "normalize(normalize(text)) == normalize(text)",
        "peel(wrap(text)) == text",
    ]
