"""Where a reply's definitions go, and what is refused."""

import pytest

from pytest_lats.errors import Rejected
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.splicing import splice


def spliced(source, names, code, small=True):
    file = SourceFile("pkg/m.py", source.encode())
    return splice.spliced(file, code, names.split(), small=small).text


@pytest.mark.parametrize("unit", ["    ", "  ", "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("top", "encoding"), [("", "utf-8"), ("", "utf-8-sig"), ("# coding: cp1251\n", "cp1251")]
)
def test_new_lines_match_the_file(unit, newline, top, encoding):
    def saved(text):
        return (top + text).replace(">", unit).replace("\n", newline).encode(encoding)

    file = SourceFile("m.py", saved("class C:\n>def f(self, x):\n>>'Кот.'\n>>...\n"))
    code = "def f(self, x):\n    if x:\n        return len(\n            '''ж\n    b'''\n        )"
    assert splice.spliced(file, f"# coding: latin-1\n{code}", ["C.f"]).data == saved(
        "class C:\n>def f(self, x):\n>>'Кот.'\n>>if x:\n>>>return len(\n>>>>'''ж\n    b'''\n>>>)\n"
    )


CLASS = "class C:\n    def a(self):\n        return 1\n\n    def b(self):\n        pass\n"


@pytest.mark.parametrize(
    "code",
    [
        "def b(self):\n  return 2",
        "    def b(self):\n        return 2",
        "def b():\n  return 2",
        "class C:\n  def a(self): return 9\n  def b(self): return 2\n  # other methods unchanged",
        "def b(self):\n  return 2\ndef test_b():\n  assert C().b()\nprint(C().b())",
        "def b(self):\n  pass\ndef b(self):\n  return 2",
        "def b(self):\n  return 2\ndef b(self):\n  pass",
    ],
)
def test_only_the_named_method_changes(code):
    assert spliced(CLASS, "C.b", code) == CLASS.replace("pass", "return 2")


@pytest.mark.parametrize(
    ("source", "names", "code", "expected"),
    [
        ("def f(): ...", "f", "def f(): return 1", "def f():\n    return 1"),
        ("def f(é): ...  # a\n", "f", "def f(é): return é", "def f(é):\n    # a\n    return é\n"),
        ("def f():\n  'Doc.'\n", "f", "def f(): return 1", "def f():\n  'Doc.'\n  return 1\n"),
        (
            "async def f(x): ...\n",
            "f",
            "async def f(x): return x",
            "async def f(x):\n    return x\n",
        ),
        (
            "def f():\n  n = 0\n  def g(): ...\n  return g\n",
            "f.g",
            "def g():\n    nonlocal n\n    n += 1",
            "def f():\n  n = 0\n  def g():\n    nonlocal n\n    n += 1\n  return g\n",
        ),
        (
            "class C:\n @property\n def x(s): ...\n @x.setter\n def x(s, v): ...\n",
            "C.x.setter C.x",
            "def x(s): return s._x\n@x.setter\ndef x(s, v): s._x = v",
            "class C:\n @property\n def x(s):\n  return s._x\n"
            " @x.setter\n def x(s, v):\n  s._x = v\n",
        ),
        (
            "if A:\n def f(): return 1\nelse:\n def f(): return 2\n",
            "f#2",
            "def f(): return 3",
            "if A:\n def f(): return 1\nelse:\n def f(): return 3\n",
        ),
        (
            "def f(): ...\ndef g(): ...\n",
            "f g",
            "def f(): ...\ndef g(): return 1",
            "def f(): ...\ndef g():\n    return 1\n",
        ),
        (
            "class C:\n  n = 1  # size\n  def a(s): return 1\n  def b(s): return 2\n",
            "C",
            "class C:\n    n = 5\n    def b(s): return 3",
            "class C:\n  n = 5  # size\n  def a(s): return 1\n  def b(s): return 3\n",
        ),
        (
            "class P:\n  'A point.'\n",
            "P",
            "@dataclass\nclass P:\n    x: int",
            "from dataclasses import dataclass\n\n\n"
            "@dataclass\nclass P:\n  'A point.'\n\n  x: int\n",
        ),
    ],
)
def test_shapes_of_target(source, names, code, expected):
    assert spliced(source, names, code) == expected


@pytest.mark.parametrize(
    ("source", "names", "code", "expected"),
    [
        ("", "f", "def f(): return math.pi", "import math\n\n\ndef f(): return math.pi\n"),
        ("x = 1", "f", "def f():\n  return x", "x = 1\n\n\ndef f():\n    return x"),
        ("", "E", "class E(Exception): ...", "class E(Exception): ...\n"),
        ("", "C.m", "class C:\n  def m(s): return 1", "class C:\n  def m(s): return 1\n"),
        (
            "# Run it.\nif __name__ == '__main__':\n\tmain()\n",
            "f",
            "def f():\n  return 1",
            "def f():\n\treturn 1\n\n\n# Run it.\nif __name__ == '__main__':\n\tmain()\n",
        ),
        ("T = [f]\n", "f", "def f(): return 1", "def f(): return 1\n\n\nT = [f]\n"),
        ("class C: pass\n", "C.m", "def m(s): return 1", "class C:\n    def m(s): return 1\n"),
        (CLASS, "C.c", "def c(s):\n return 3", CLASS + "\n    def c(s):\n        return 3\n"),
    ],
)
def test_a_missing_definition_is_created(source, names, code, expected):
    assert spliced(source, names, code) == expected


def test_a_method_brings_the_members_that_it_uses():
    code = """
class C:
    LIMIT = 3
    def b(self): return self._cap([])
    def _cap(self, items): return deque(items, self.LIMIT)
    def unused(self): return 0
"""
    scope = {}
    exec(spliced(CLASS, "C.b", code), scope)
    assert scope["C"]().b().maxlen == 3
    assert "unused" not in vars(scope["C"])


STUB = "def f(x): ...\n"
BUG = "def f(x):\n    a = x + 1\n    b = a * 2\n    return b\n"
TWINS = "class A:\n def m(s): ...\nclass B:\n def m(s): ...\n"


@pytest.mark.parametrize(
    ("source", "names", "code", "message"),
    [
        (STUB, "f", "def f(x) return 1", "not valid Python"),
        (STUB, "f", "def f(x): break", "outside loop"),
        (STUB, "f", "def f(x): return '\ud800'", "not valid Python"),
        (STUB, "f", "def f(x): return " + "-" * 5000 + "x", "nested too deeply"),
        (STUB, "f", "class f:\n  x = 1", "stay a function"),
        (
            BUG,
            "f",
            "def f(x):\n  a = x\n  # ... (rest of the function)\n",
            "would take the place of this code",
        ),
        (BUG, "f", "def f(x):\n  a = x + 1\n  # and on as it was", "delete it:\n    b = a"),
        (STUB, "f", "def f(x): return 1\ndef f(x): return 2", "`f` is given twice"),
        (BUG, "f", "def f(x):\n  a = x\n  ...\n  return b", "would take the place of this code"),
        ("", "C.m", "def m(self): return 1", "inside its class"),
        (TWINS, "A.m B.m", "def m(s): return 1", "inside its class"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_no_candidate(source, names, code, message):
    with pytest.raises(Rejected, match=message):
        spliced(source, names, code)


@pytest.mark.parametrize("code", ["def g(x): return 1", "def f(x):\n  'Doc.'\n  pass  # TODO"])
def test_a_stub_that_is_not_written_stays(code):
    assert spliced(STUB, "f", code) == STUB


@pytest.mark.parametrize("comment", ["# Leave the rest unchanged", "# Return x unchanged"])
def test_an_honest_comment_is_no_elision(comment):
    assert comment in spliced(STUB, "f", f"def f(x):\n    {comment}\n    return x")


@pytest.mark.parametrize("small", [True, False])
@pytest.mark.parametrize(
    "method", ["class C:\n    def b(self):\n        return b(2)", "def b(self):\n    return b(2)"]
)
@pytest.mark.parametrize("top", ["", "def b(n):\n    return 0\n\n\n"])
def test_a_method_and_a_function_may_share_a_name(top, method, small):
    scope = {}
    exec(spliced(top + CLASS, "C.b", f"def b(n):\n    return -n\n{method}", small), scope)
    assert (scope["b"](1), scope["C"]().b()) == (-1, -2)


def test_a_large_models_function_does_not_replace_the_method_of_its_name():
    code = "def b(thing):\n    return thing.b()\n"
    assert spliced(CLASS, "C.b", code, small=False) == f"{CLASS}\n\n{code}"


@pytest.mark.parametrize("first", ["self", "cls"])
@pytest.mark.parametrize("focus", ["key", "C.b"])
def test_a_function_of_the_module_may_take_self(first, focus):
    top = f"def key({first}, x):\n    return 0\n\n\n"
    new = top.replace("return 0", "return x")
    assert spliced(top + CLASS, focus, new, small=False) == new + CLASS
