import pytest

from pytest_lats.executors.command import Command
from pytest_lats.executors.project import Project
from pytest_lats.patch.files import SourceFile
from pytest_lats.probes.suite.cases import Case, Provenance
from pytest_lats.suite.writing.appending import can_import, with_tests
from pytest_lats.suite.writing.place import destinations, names_in
from pytest_lats.suite.writing.render import WrittenTest
from pytest_lats.suite.writing.ruff import formatted
from pytest_lats.suite.writing.style import style_of
from tests.support.projects import write

CASE = Case("f", "f()", provenance=Provenance.DOCSTRING, imports=("from shop.cart import f",))
TEXT = "def test_f():\n    assert f() == pytest.approx(1)\n"
TESTS = [WrittenTest("test_f", TEXT, "f", CASE.imports, (CASE,))]


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({}, "shop/test_cart.py"),  # from anywhere else, plain pytest could not import it
        ({"conftest.py": ""}, "tests/test_cart.py"),
        ({"test/unit/test_other.py": ""}, "test/unit/test_cart.py"),
        ({"tests/other_test.py": ""}, "tests/cart_test.py"),
        ({"tests/shop/test_a.py": "", "tests/web/test_b.py": ""}, "tests/shop/test_cart.py"),
        ({"tests/test_a.py": "", "checks/test_cart.py": "import shop"}, "checks/test_cart.py"),
        ({"tests/shop/test_a.py": "", "web/test_cart.py": ""}, "tests/shop/test_cart_more.py"),
    ],
)
def test_the_file_goes_where_the_project_keeps_its_tests(tmp_path, files, path):
    write(tmp_path, {"shop/__init__.py": "", "shop/cart.py": "", **files})
    project = Project.read(Command(tmp_path, tmp_path, sys_path=(str(tmp_path),)))
    assert destinations(project, "shop/cart.py", "shop.cart", ())[0].path == path


def test_an_existing_file_keeps_its_bytes_and_its_line_ends():
    old = b"\xef\xbb\xbffrom shop.cart import g\r\n\r\n\r\ndef test_g():\r\n    assert g()"
    assert with_tests(SourceFile("t.py", old), TESTS, ["shop"]).data == (
        b"\xef\xbb\xbfimport pytest\r\n\r\nfrom shop.cart import f, g\r\n\r\n\r\n"
        b"def test_g():\r\n    assert g()\r\n\r\n\r\n"
        b"def test_f():\r\n    assert f() == pytest.approx(1)\r\n"
    )


@pytest.mark.parametrize("old", [b"def f(): ...\n", b"from other import f\n"])
def test_a_file_that_would_give_the_tests_another_meaning_is_left_alone(old):
    assert not can_import(CASE.imports, names_in(SourceFile("t.py", old)))


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"python_files": ("check_*.py",)}, "shop/check_cart.py"),
        ({"python_files": ("*.py",), "testpaths": ("qa",)}, "qa/test_cart.py"),
        ({"testpaths": ("qa",)}, "qa/test_cart.py"),
        ({"testpaths": ("gone",)}, "shop/test_cart.py"),
    ],
)
def test_the_file_goes_where_pytest_will_collect_it(tmp_path, settings, path):
    write(tmp_path, {"shop/__init__.py": "", "shop/cart.py": "", "qa/conftest.py": ""})
    project = Project.read(Command(tmp_path, tmp_path, sys_path=(str(tmp_path),), **settings))
    assert destinations(project, "shop/cart.py", "shop.cart", ())[0].path == path


def test_a_function_named_like_a_test_is_imported_under_another_name():
    case = Case("tested", "", provenance=Provenance.DOCSTRING, imports=("from shop import tested",))
    text = "def test_it():\n    assert 'é tested' == tested()\n"
    test = WrittenTest("test_it", text, "tested", case.imports, (case,))
    assert with_tests(SourceFile("t.py", b""), [test], ["shop"]).text == (
        "from shop import tested as _tested\n\n\n"
        "def test_it():\n    assert 'é tested' == _tested()\n"
    )


def test_tests_come_before_a_main_guard_with_the_files_own_tabs_and_quotes():
    head = "from shop.cart import f\n\n\ndef test_g():\n\tassert f('a')\n\n\n"
    guard = "# As a script.\nif __name__ == '__main__':\n\ttest_g()\n"
    old, text = (head + guard).encode(), 'def test_f():\n    assert f("b") == "it\'s"\n'
    test = WrittenTest("test_f", formatted([text], style_of([old]))[0], "f", CASE.imports, (CASE,))
    after = with_tests(SourceFile("t.py", old), [test], ["shop"])
    assert after.text == head + "def test_f():\n\tassert f('b') == \"it's\"\n\n\n" + guard


def test_a_new_files_imports_are_in_isorts_order():
    imports = ("from shop import tokens as T", "from shop import sql", "from shop import utils")
    test = WrittenTest("test_it", "def test_it():\n    assert sql(T) == utils\n", "sql", imports)
    assert with_tests(SourceFile("t.py", b""), [test], ["shop"]).text.startswith(
        "from shop import sql, utils\nfrom shop import tokens as T\n\n\n"
    )


def test_a_name_that_a_package_and_its_module_both_give_is_imported_once():
    imports = ("from shop.cart import f", "from shop import f", "import os.path", "import os")
    test = WrittenTest("test_it", "def test_it():\n    assert f(os.path)\n", "f", imports)
    text = with_tests(SourceFile("t.py", b""), [test], ["shop"]).text
    assert text.startswith("import os\nimport os.path\n\nfrom shop import f\n\n\n")


def test_two_modules_of_one_name_get_two_files(tmp_path):
    write(tmp_path, {"conftest.py": "", "web/__init__.py": "", "web/cart.py": ""})
    project = Project.read(Command(tmp_path, tmp_path, sys_path=(str(tmp_path),)))
    [place] = destinations(project, "web/cart.py", "web.cart", (), {"tests/test_cart.py"})
    assert place.path == "tests/test_web_cart.py"
