"""Parts of a large model's reply that are easily dropped, or put in the wrong place."""

import pytest

from pytest_lats.errors import Rejected
from tests.support.replies import edited

OLD, NEW = "def g():\n    return 1\n", "def g():\n    return 2\n"
ENUM = "class E(Base):\n    def f(self):\n        return 1\n\n"
SCRIPT = "if __name__ == '__main__':\n    import os\n    run(os.getcwd())\n"
BLOCK = "<<<<<<< SEARCH\n    return 1\n=======\n    return 2\n>>>>>>> REPLACE\n"


def fence(code, path="m.py"):
    return f"{path}\n```python\n{code}```\n"


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("def f():\n    raise NotImplementedError\n", "def f():\n    pass\n"),
        ("def f():\n    pass\n", "def f():\n    raise NotImplementedError\n"),
        (OLD, "def test_link(u):\n    return u\n\n\ndef g():\n    return test_link(1)\n"),
        (OLD, "import plugins  # noqa: F401\n\n\n" + NEW),
        ("", f"import sys\n{OLD}if __name__ == '__main__':\n    print(g())\n    sys.exit(3)\n"),
        ('A = 1\n"""One."""\n', 'A = 1\n"""One."""\n\nB = 2\n"""Two."""\n'),
        ('"""Doc."""\n\nimport os\n', '"""Doc."""\n\nimport os\n\nA = 1\n'),
        (f"{ENUM}    A = 1\n    C = 3\n", f"{ENUM}    A = 1\n    B = 2\n    C = 3\n"),
        (
            f"from a import b\nfrom a import b, c\n{OLD}",
            f"from a import b\nfrom a import b, c\n{NEW}",
        ),
        (OLD + SCRIPT, NEW + SCRIPT),
        ('A = 1\n"""One."""\n', 'A = 2\n"""Two."""\n'),
        ('A = 1\n"""One."""\n\nB = 2\n', 'A = 1\n"""One."""\n\nB = 2\n"""Two."""\n'),
        (
            'class C:\n    a: int\n    """A."""\n',
            'class C:\n    """C."""\n\n    a: int\n    """A."""\n',
        ),
    ],
)
def test_a_fence_that_holds_the_whole_file_is_written_as_it_is(source, code):
    assert edited({"m.py": source}, fence(code)) == {"m.py": code}


def test_a_new_field_does_not_part_another_from_its_docstring():
    source = 'class C:\n    a: int\n    """A."""\n'
    result = edited({"m.py": source}, fence("class C:\n    a: int\n    b: int\n"))
    assert result == {"m.py": f"{source}\n    b: int\n"}


@pytest.mark.parametrize(
    ("kind", "parameters"), [("staticmethod", "x"), ("classmethod", "cls"), ("property", "self")]
)
def test_a_decorator_is_not_kept_over_parameters_that_it_cannot_pass(kind, parameters):
    source = f"class C:\n    @{kind}\n    def f({parameters}):\n        return 1\n"
    with pytest.raises(Rejected, match=f"would keep its `@{kind}`"):
        edited({"m.py": source}, fence("class C:\n    def f(self, x):\n        return x\n"))


@pytest.mark.parametrize("prose", ["### other.py\n\nChange it:", "In `other.py`, change it:"])
def test_an_edit_goes_to_the_file_that_the_prose_above_it_names(prose):
    def result(edit):
        return edited({"m.py": OLD, "other.py": OLD}, f"{prose}\n\n{edit}", "m.py::g")

    assert result(BLOCK) == {"other.py": NEW}
    assert result(fence("from m import h\n", "")) == {"other.py": f"from m import h\n\n\n{OLD}"}
    assert result(fence("LIMIT = 2\n", "")) == {"other.py": f"LIMIT = 2\n\n\n{OLD}"}


@pytest.mark.parametrize(
    "reply",
    [
        fence(NEW) + "For example:" + fence("config = {}\nprint(g(config))\n", ""),
        fence(NEW) + "To try:" + fence("def test_g():\n    assert g()\n", ""),
        fence(f"{NEW}def test_g():\n    assert g()\nif __name__ == '__main__':\n    test_g()\n"),
        fence(f"# m.py\n# See: docs/g.md\n{NEW}", ""),
    ],
)
def test_an_example_or_a_remark_changes_nothing(reply):
    assert edited({"m.py": OLD, "other.py": "config = load()\n"}, reply, "m.py::g") == {"m.py": NEW}


def test_an_import_is_added_though_a_function_has_the_same_line():
    source = "def g():\n    import os\n    return os.sep\n"
    assert edited({"m.py": source}, fence("import os\n")) == {"m.py": f"import os\n\n\n{source}"}


@pytest.mark.parametrize(
    ("source", "code", "wanted"),
    [
        ("A = 1\nB = 2\n", "A = B * 2\n", "B = 2\nA = B * 2\n"),
        ("A = 1\r\nB = 2", "B = 3\nA = B\n", "B = 3\r\nA = B"),
        (
            'import os\n\n# Why.\nA = 1\n"""One."""\n\nB = 2\n"""Two."""\n',
            "A = B\n",
            'import os\n\nB = 2\n"""Two."""\n# Why.\nA = B\n"""One."""\n',
        ),
        (f"A = 1\n\n\n{OLD}", "A = g()\n", f"{OLD}\n\nA = g()\n"),
        ("A = 1\nB = 2\n", "A = lambda: B\n", "A = lambda: B\nB = 2\n"),
        ("A = 1\nb = 2\n", "A = [b for b in 'x']\n", "A = [b for b in 'x']\nb = 2\n"),
    ],
)
def test_a_changed_constant_goes_below_what_it_now_reads(source, code, wanted):
    assert edited({"m.py": source}, fence(code)) == {"m.py": wanted}


def test_a_constant_is_not_moved_below_code_that_reads_it():
    with pytest.raises(Rejected, match=r"`A` reads `C`, which m\.py defines further down"):
        edited({"m.py": "A = 1\nB = A\nC = 3\n"}, fence("A = C\n"))


@pytest.mark.parametrize(
    "quotation",
    [
        "def g():\n    return 1  # <-- it's wrong\n",
        "def g():\n    # Now:\n    return 2\n",
        "LIMIT = 3\nx = 3\n",
    ],
)
def test_code_that_is_quoted_with_a_remark_or_an_example_is_no_edit(quotation):
    reply = f"m.py\n{BLOCK}\nTo explain:{fence(quotation, '')}"
    assert edited({"m.py": f"LIMIT = 3\n{OLD}"}, reply, "m.py::g") == {"m.py": f"LIMIT = 3\n{NEW}"}


def test_a_hash_in_a_string_is_no_remark():
    reply = f"m.py\n{BLOCK}\nAlso:" + fence("RED = '#f00'\n", "")
    result = edited({"m.py": f"RED = '#0f0'\n{OLD}"}, reply, "m.py::g")
    assert result == {"m.py": f"RED = '#f00'\n{NEW}"}
