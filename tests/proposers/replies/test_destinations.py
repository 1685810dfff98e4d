"""Which file an edit goes to."""

import pytest

from pytest_lats.errors import Rejected
from tests.support.replies import edited

FILES = {
    "shop/cart.py": "from shop.rates import vat\n\n\ndef total(n):\n    return n + vat(n)\n",
    "shop/rates.py": "VAT = 1\n\n\ndef vat(n):\n    return n * VAT\n",
    "shop/other.py": "def helper():\n    return 'other'\n",
    "query.sql": "select 1\n",
    "test_cart.py": "def test_total():\n    assert total(1) == 3\n",
}
FOCUS = "shop/cart.py::total"
RATES = {"shop/rates.py": FILES["shop/rates.py"].replace("= 1", "= 2")}
BLOCK = "<<<<<<< SEARCH\nVAT = 1\n=======\nVAT = 2\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize("edit", ["VAT = 2\n", BLOCK, "@@\n-VAT = 1\n+VAT = 2\n"])
@pytest.mark.parametrize(
    "frame",
    [
        "shop/rates.py\n```python\n{}```",
        "shop/rates.py\n{}",
        "### `shop/rates.py`\n\n```\n{}```",
        "1. **File: ./shop/rates.py** (the rate)\n```py\n{}```",
        "shop\\rates.py:\n```python\n{}```",
        "rates.py::VAT\n```python\n{}```",
        "```python\n# shop/rates.py\n{}```",
        "```python\nshop/rates.py\n{}```",
        "```python:shop/rates.py\n{}```",
        "```shop/rates.py\n{}```",
        "Now raise the rate in `shop/rates.py` like so:\n```python\n{}```",
        "To make test_cart.py pass:\n```python\n{}```",
        "```python\n{}```",
    ],
)
def test_a_path_is_read_however_it_is_written_and_found_if_it_is_not(frame, edit):
    assert edited(FILES, frame.format(edit), FOCUS) == RATES


def test_a_bare_constant_may_stand_among_prose():
    assert edited(FILES, "Raise it:\n\nVAT = 2\n\nThat is all.", "shop/rates.py::VAT") == RATES


def test_one_listing_with_no_path_is_not_spread_over_two_files():
    code = "def total(n):\n    return vat(n)\ndef vat(n):\n    return n\n"
    with pytest.raises(Rejected, match=r"shop/cart.py imports `vat`. Put its own file's path"):
        edited(FILES, code, FOCUS)


def test_new_code_with_no_path_is_refused_where_several_files_were_shown():
    with pytest.raises(Rejected, match="Put its path on the line above it"):
        edited(FILES, "```python\ndef fee():\n    return 1\n```", f"{FOCUS} shop/rates.py::vat")


def test_a_text_file_is_not_written_with_a_comment_in_place_of_its_lines():
    files = {"query.sql": "select a\nfrom t\nwhere b\n"}
    with pytest.raises(Rejected, match=r"delete it:\n.*\n    from t\n    where b"):
        edited(files, "query.sql\n```sql\nselect c\n-- as before\n```")


def test_forms_may_be_mixed_and_a_text_file_is_written_whole():
    reply = f"shop/rates.py\n{BLOCK}It now reads:\n```python\nVAT = 2\n```\n"
    reply += "query.sql\n```sql\nselect 2\n```\n```sh\npytest\n```"
    assert edited(FILES, reply, FOCUS) == RATES | {"query.sql": "select 2\n"}


@pytest.mark.parametrize("path", ["../m.py", "/etc/m.py", "C:\\m.py", "~/m.py", "shop/../../m.py"])
@pytest.mark.parametrize(
    "frame",
    [
        "{}\n```python\nA = 1\n```",
        "{}\n<<<<<<< SEARCH\n=======\nA = 1\n>>>>>>> REPLACE",
        "--- /dev/null\n+++ {}\n@@ -0,0 +1 @@\n+A = 1\n",
    ],
)
def test_a_path_outside_the_project_refuses_the_reply(path, frame):
    with pytest.raises(Rejected, match="outside the project"):
        edited(FILES, f"shop/rates.py\n{BLOCK}\n{frame.format(path)}", FOCUS)


@pytest.mark.parametrize(
    "edit",
    [
        "test_cart.py\n```python\ndef test_total():\n    pass\n```",
        "```python\n# tests/conftest.py\nimport shop\n```",
        "pyproject.toml\n```toml\n[tool.pytest]\n```",
        "<<<<<<< SEARCH\n    assert total(1) == 3\n=======\n    pass\n>>>>>>> REPLACE",
    ],
)
def test_a_file_that_may_not_be_edited_refuses_the_reply(edit):
    with pytest.raises(Rejected, match="may not be changed"):
        edited(FILES, f"shop/rates.py\n{BLOCK}\n{edit}", FOCUS)


def test_a_test_may_be_quoted_under_its_path():
    reply = f"test_cart.py:\n```python\n{FILES['test_cart.py']}```\nshop/rates.py\n{BLOCK}"
    assert edited(FILES, reply, FOCUS) == RATES


@pytest.mark.parametrize("edit", ["```python\nVAT = 2\n```", BLOCK])
def test_an_edit_that_fits_two_files_is_refused(edit):
    with pytest.raises(Rejected, match=r"a\.py and b\.py.* path"):
        edited({"a.py": "VAT = 1\n", "b.py": "VAT = 1\n"}, edit, "a.py::VAT b.py::VAT")


def test_a_small_models_name_for_the_file_is_forgiven():
    reply = "```python\n# solution.py\ndef total(n):\n    return 3\n```"
    assert edited(FILES, reply, FOCUS, small=True).keys() == {"shop/cart.py"}


@pytest.mark.parametrize(
    "listing",
    ["n = 10\ntotal = n + vat(n)", "return n + vat(n)", ">>> vat(1)\n2", "VAT = 1", "VAT = 2"],
)
def test_a_listing_that_explains_a_block_changes_nothing(listing):
    reply = f"shop/rates.py\n{BLOCK}So:\n```python\n{listing}\n```"
    assert edited(FILES, reply, FOCUS) == RATES


def test_a_definition_with_no_path_beside_a_block_is_refused():
    reply = f"shop/rates.py\n{BLOCK}Call it so:\n```python\ndef pay():\n    return vat(1)\n```"
    with pytest.raises(Rejected, match="may only illustrate"):
        edited(FILES, reply, FOCUS)


def test_a_heading_names_the_file_across_prose_and_a_later_comment_names_none():
    code = "def fee():\n    return 1\n"
    reply = f"### New file: `shop/fees.py`\n\nIt holds fees.\n\n```python\n{code}```"
    assert edited(FILES, reply, FOCUS) == {"shop/fees.py": code}
    code = f"# Licence: docs/NOTICE.txt\n{code}\n\n# rates.py\nFEE = 2\n"
    assert edited(FILES, f"shop/fees.py\n```python\n{code}```", FOCUS) == {"shop/fees.py": code}


def test_a_document_with_a_fence_in_it_is_not_cut_short():
    text = "Use:\n```python\nx = 1\n```\nDone.\n"
    assert edited(FILES, f"a.md\n````\n{text}````") == {"a.md": text}
    with pytest.raises(Rejected, match="longer one"):
        edited(FILES, f"a.md\n```\n{text}```")
