import pytest

from pytest_lats.executors.project import Command, Project
from pytest_lats.patch.files import SourceFile
from pytest_lats.suite.place import destinations, written
from pytest_lats.suite.render import Written
from pytest_lats.worker.suite.cases import Case, Origin
from tests.support.projects import write

CASE = Case("f", "f()", origin=Origin.DOCSTRING, imports=("from shop.cart import f",))
TESTS = [Written("test_f", "def test_f():\n    assert f() == pytest.approx(1)\n", (CASE,))]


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
    assert next(destinations(project, "shop/cart.py", ())).path == path


def test_an_existing_file_keeps_its_bytes_and_its_line_ends():
    old = b"\xef\xbb\xbffrom shop.cart import g\r\n\r\n\r\ndef test_g():\r\n    assert g()"
    assert written(SourceFile("t.py", old), TESTS, "shop.cart").data == (
        b"\xef\xbb\xbfimport pytest\r\n\r\nfrom shop.cart import f, g\r\n\r\n\r\n"
        b"def test_g():\r\n    assert g()\r\n\r\n\r\n"
        b"def test_f():\r\n    assert f() == pytest.approx(1)\r\n"
    )


@pytest.mark.parametrize("old", [b"def f(): ...\n", b"from other import f\n", b"def broken(\n"])
def test_a_file_that_would_give_the_tests_another_meaning_is_left_alone(old):
    assert written(SourceFile("t.py", old), TESTS, "shop.cart") is None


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
    assert next(destinations(project, "shop/cart.py", ())).path == path


def test_a_function_named_like_a_test_is_imported_under_another_name():
    case = Case("tested", "", origin=Origin.DOCSTRING, imports=("from shop import tested",))
    test = Written("test_it", "def test_it():\n    assert 'é tested' == tested()\n", (case,))
    assert written(SourceFile("t.py", b""), [test], "shop").text == (
        "from shop import tested as _tested\n\n\n"
        "def test_it():\n    assert 'é tested' == _tested()\n"
    )
