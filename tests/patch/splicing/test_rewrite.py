"""What stays of the user's own text when a definition is rewritten."""

import ast

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from pytest_lats.errors import Rejected
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.splicing import splice


def spliced(source, code, small=True):
    return splice.spliced(SourceFile("m.py", source.encode()), code, ["f"], small=small).text


def test_a_stub_keeps_its_decorators_hints_docstring_and_comments():
    header = (
        "@traced\ndef f(text: str, n: int = 2) -> str:  # hot\n    '''Doc.'''\n    # Be quick.\n"
    )
    code = "@other\ndef f(text, n=2):\n  'Mine.'\n  # Be quick.\n  return f'é{text}' * n"
    assert spliced(header + "    # TODO: implement\n    pass\n", code) == (
        header + "    return f'é{text}' * n\n"
    )


@pytest.mark.parametrize("small", [True, False])
@pytest.mark.parametrize("body", ["...", "return 'hi ' + name"])
@pytest.mark.parametrize(
    "header", ["def f(user: object) -> str:", "async def f(name: str, *, loud=False) -> bytes:"]
)
def test_the_signature_is_the_replys(header, body, small):
    code = f"{header}\n    return g()\n"
    assert spliced(f"def f(name: str, n=1) -> str:\n    {body}\n", code, small) == code


@pytest.mark.parametrize("small", [True, False])
@pytest.mark.parametrize("source", ["", "def f():\n    ...\n", "def f():\n    return 0\n"])
def test_a_blank_line_loses_its_indentation_except_in_a_string(source, small):
    code = "def f():\n    a = '''\n    \n'''\n    b = 1\n    \n    c = 2\n    return a * b * c\n"
    result = spliced(source, code, small)
    assert "'''\n    \n'''" in result
    assert result.count("    \n") == 1


def test_the_user_s_own_indented_blank_line_stays():
    source = "def f():\n    a = 1\n    \n    return a\n"
    code = source.replace("return a", "return -a")
    assert spliced(source, code, small=False) == code


def test_a_stub_may_gain_a_cache():
    assert spliced("def f(n): ...\n", "@lru_cache(None)\ndef f(n): return n") == (
        "from functools import lru_cache\n\n\n@lru_cache(None)\ndef f(n):\n    return n\n"
    )


USERS = '''\
@traced("f")
def f(items: list[int], limit: int = 10) -> dict:
    """The user's docstring."""
    # Start from nothing.
    total = 0x0
    seen = set()

    def key(item):
        return -item

    for item in sorted(items, key=key):  # largest first
        if item in seen:
            continue
        # Too many?
        if (len(seen) < limit):
            total += item  # running sum
        seen.add(item)

    return {
        "total": total,  # may be 0
        "count": len(seen),
    }
'''


def as_a_model_writes(source):
    """Requoted and reflowed, with no comments, hints, decorators or docstring."""
    tree = ast.parse(source)
    [node] = tree.body
    node.body, node.returns, node.decorator_list = node.body[1:], None, []
    for arg in node.args.args:
        arg.annotation = None
    return ast.unparse(tree).replace(":\n", ":\n    'Reworded.'\n    # Fixed below.\n", 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("(len(seen) < limit)", "len(seen) <= limit"),
        ("+= item", "+= item * 2"),
        ("-item", "item"),
        ("key=key", "key=key, reverse=True"),
        ("limit: int = 10", "limit: int=20"),
        ("        seen.add(item)\n", ""),
        ("        seen.add(item)\n", "        seen.add(item)\n        limit -= 1\n"),
        ("item in seen:", "item not in seen:"),
        ("total = 0x0", "total = 1"),
    ],
)
def test_a_repair_changes_only_what_was_wrong(old, new):
    fixed = USERS.replace(old, new)
    assert spliced(USERS, as_a_model_writes(fixed)) == fixed


@pytest.mark.parametrize(
    ("source", "code", "expected"),
    [
        (
            "def f(x): return x+1  # up\n",
            "def f(x):\n return x - 1",
            "def f(x):\n    return x - 1  # up\n",
        ),
        ("def f(x, y=1): return x\n", "def f(x): return -x", "def f(x): return -x\n"),
        ("def f(a, b): return a\n", "def f(b, a): return a", "def f(b, a): return a\n"),
        ("def f(x): return x\n", "async def f(x): return x", "async def f(x): return x\n"),
        ("@a\n@b\ndef f(): g()\n", "@a\ndef f(): h()", "@a\n@b\ndef f(): h()\n"),
        (
            "def f():\n  return [\n    1,  # one\n    2,  # two\n  ]\n",
            "def f():\n  return [\n    1,\n    3,\n  ]",
            "def f():\n  # two\n  return [\n    1,  # one\n    3,\n  ]\n",
        ),
        ("def f(s): g()\n", "@property\ndef f(s): g()", "@property\ndef f(s): g()\n"),
        (
            'def f(x):\n\t# Say it.\n\tsay("a")  # aloud\n',
            "def f(x):\n  if x:\n    say('a')",
            'def f(x):\n\tif x:\n\t\t# Say it.\n\t\tsay("a")  # aloud\n',
        ),
        (
            "def f(x):\n  # Tidy.\n  x.pop()\n  x.sort()\n",
            "def f(x):\n  x.sort()",
            "def f(x):\n  # Tidy.\n  x.sort()\n",
        ),
    ],
)
def test_shapes_of_repair(source, code, expected):
    assert spliced(source, code) == expected


SIMPLE = st.sampled_from(
    [
        "a = 1",
        "a = 2  # two",
        "a = 1; b = 'é'",
        "# Why.\nreturn a",
        "\nb = g(\n    a,  # first\n    'x',\n)",
        'b = g(a, "x", b)',
        "b = (a +\n     1)",
        "b = a + \\\n  1",
        "b = f'{a!r:>{b}}'",
        'b = """one~  two"""',
        "if a: return b",
        "if a: a = 1\nelse: a = 2",
    ]
)
FRAMES = st.sampled_from(
    [
        ["if a:"],
        ["if a:  # so", "else:"],
        ["if b:", "elif a:"],
        ["for a in b:"],
        ["try:", "except E:"],
        ["try:", "finally:"],
        ["def g(a):"],
    ]
)


def nested(frame, bodies):
    return "\n".join(
        f"{head}\n{body}".replace("\n", "\n>") for head, body in zip(frame, bodies, strict=False)
    )


BLOCKS = st.recursive(
    SIMPLE,
    lambda inner: (
        st.lists(inner, min_size=2, max_size=4).map("\n".join)
        | st.builds(nested, FRAMES, st.tuples(inner, inner))
    ),
    max_leaves=8,
)
UNITS = st.sampled_from(["    ", "  ", "\t"])


def function(body, unit):
    text = nested(["def f(a, b):"], [body]).replace(":>", ":<")
    return text.replace(">", unit).replace("~", "\n") + "\n"


@seed(2)
@settings(database=None, deadline=None, max_examples=200)
@given(BLOCKS | st.just("..."), BLOCKS, BLOCKS, UNITS, UNITS, st.booleans())
def test_the_result_means_exactly_what_the_reply_does(old, new, shared, ours, theirs, small):
    source = function(old if old == "..." else f"{old}\n{shared}", ours)
    code = function(f"{new}\n{shared}", theirs)
    try:
        result = spliced(f"x = 1\n{source}y = 2\n", code, small)
    except Rejected as refusal:
        assert "`# Why.` would take the place of this code" in str(refusal)
        return
    assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(f"x = 1\n{code}y = 2\n"))


@seed(3)
@settings(database=None, deadline=None)
@given(BLOCKS, UNITS, st.booleans())
def test_a_reply_that_only_rewords_changes_nothing(body, unit, small):
    source = function(body, unit)
    assert spliced(source, ast.unparse(ast.parse(source)), small) == source


@pytest.mark.parametrize(
    ("placeholder", "kept"),
    [
        ("raise NotImplementedError('#1')  # In cents.", "    # In cents.\n"),
        ("...  # TODO", ""),
        ("pass  # Write your code here.", ""),
        ("pass  # pragma: no cover", ""),
    ],
)
def test_a_remark_beside_a_placeholder_stays(placeholder, kept):
    assert spliced(f"def f():\n    {placeholder}\n", "def f(): return 1") == (
        f"def f():\n{kept}    return 1\n"
    )
