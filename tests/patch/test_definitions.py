import pytest

from pytest_lats.patch.definitions import (
    definitions,
    enclosing,
    find,
    header_of,
    is_stub,
    source_of,
)
from pytest_lats.patch.files import SourceFile

FILE = SourceFile(
    "m.py",
    b'''\
@overload
def f(x: int) -> int: ...
@cached
def f(x):
    def inner():
        return x
    return inner
class C:
    @property
    def x(self):
        """One.

        Two.
        """
        return """a
        b"""
    @x.setter
    def x(self, value): self._x = {1: 2}
try:
    def g(
        a,  # first
    ):
        # no docstring
        return a
except ImportError:
    async def g(a): ...
''',
)


def test_every_definition_has_a_name_of_its_own():
    assert [(each.qualname, each.first, each.last) for each in definitions(FILE)] == [
        ("f", 3, 7),
        ("f.inner", 5, 6),
        ("C", 8, 18),
        ("C.x", 9, 16),
        ("C.x.setter", 17, 18),
        ("g", 20, 24),
        ("g#2", 26, 26),
    ]
    assert find(FILE, "f.inner").parent is find(FILE, "f")
    assert find(FILE, "inner") is None


@pytest.mark.parametrize(
    ("line", "name"), [(4, None), (5, "f"), (6, "f.inner"), (8, None), (18, "C.x.setter")]
)
def test_a_line_belongs_to_the_function_whose_body_holds_it(line, name):
    assert getattr(enclosing(FILE, line), "qualname", None) == name


def test_dedenting_moves_a_docstring_and_leaves_other_strings():
    header = '@property\ndef x(self):\n    """One.\n\n    Two.\n    """\n'
    assert header_of(FILE, find(FILE, "C.x")) == header
    assert source_of(FILE, find(FILE, "C.x")) == header + '    return """a\n        b"""\n'


def test_a_header_stops_where_the_body_starts():
    assert header_of(FILE, find(FILE, "C.x.setter")) == "@x.setter\ndef x(self, value):\n"
    assert header_of(FILE, find(FILE, "g")) == "def g(\n    a,  # first\n):\n"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f(): ...", True),
        ("async def f():\n 'Doc.'\n pass", True),
        ("def f():\n 'Only a docstring.'", True),
        ("def f(): raise NotImplementedError('soon')", True),
        ("class C(ABC):\n def f(self): raise NotImplementedError", True),
        ("if TYPE_CHECKING: pass\nelse:\n def f(): ...", True),
        ("def f(): return None", False),
        ("def f(): raise ValueError", False),
        ("class C: pass", False),
        ("class C:\n @abc.abstractmethod\n def f(self): ...", False),
        ("class C(typing.Protocol[T]):\n def f(self): ...", False),
        ("if typing.TYPE_CHECKING:\n class C:\n  def f(self): ...", False),
    ],
)
def test_what_a_stub_is(source, expected):
    assert is_stub(definitions(SourceFile("m.py", source.encode()))[-1]) is expected
