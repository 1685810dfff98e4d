"""The index of source, with no project on disk and no run."""

import pytest

from pytest_lats.patch.patch import Deleted
from pytest_lats.patch.target import Target
from pytest_lats.tasks.index import SourceIndex

FILES = {
    "src/shop/__init__.py": b"from .cart import total\n",
    "src/shop/cart.py": b"RATE = 2\ndef total(n: Count):\n    from . import tax\n"
    b"    return tax.of(n) * RATE\n",
    "src/shop/tax.py": b"import json\n",
    "src/shop/broken.py": b"import shop.tax\ndef total(:\n",
    "src/shop/gone.py": Deleted(),
    "tests/test_cart.py": b"from shop import (\n    cart,\n)\n",
    "notes.txt": b"total",
}


@pytest.fixture(params=["clean", "windows"])
def index(request):
    if request.param == "clean":
        return SourceIndex(FILES)
    saved = {p: b"\xef\xbb\xbf" + d.replace(b"\n", b"\r\n") for p, d in FILES.items() if d}
    return SourceIndex(FILES | saved)


def test_only_valid_python_is_parsed(index):
    others = ["src/shop/broken.py", "src/shop/gone.py", "notes.txt", "absent.py"]
    assert list(map(index.parsed, others)) == [None] * 4
    assert "not valid Python" in index.fault("src/shop/broken.py")
    found = [file.path for file in index.mentioning("total")]
    assert found == ["src/shop/__init__.py", "src/shop/cart.py"]


def test_imports_lead_to_files_in_both_directions(index):
    modules = index.modules
    assert modules.imported_by("tests/test_cart.py") == ["src/shop/cart.py", "src/shop/__init__.py"]
    assert modules.importers("src/shop/tax.py") == ["src/shop/cart.py"]
    assert modules.importers("src/shop/cart.py") == ["src/shop/__init__.py", "tests/test_cart.py"]
    assert modules.find("json", "src/shop/tax.py") is None


def test_a_line_reads_neither_its_own_variables_nor_type_hints(index):
    outline = index.outline("src/shop/cart.py")
    assert list(outline.mentions(2)) == []
    assert {each.name for each in outline.mentions(4)} == {"tax", "of", "RATE"}
    assert index.has(Target("src/shop/cart.py", "RATE"))
    assert index.line("src/shop/cart.py", 1) == "RATE = 2\n"
