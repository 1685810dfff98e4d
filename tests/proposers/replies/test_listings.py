import ast
from contextlib import suppress

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from pytest_lats.errors import Rejected
from pytest_lats.proposers.replies import (
    MAX_CHARACTERS,
    Contradiction,
    read_asserts,
    read_rating,
    without_thinking,
)
from tests.support.replies import edited

BUG = "def f(x):\n    return x - 1\n"
FIX = "def f(x):\n    return x + 1\n"
DRAFT = "def f(x):\n    return 0\n"


def fenced(code, info="python"):
    return f"```{info}\n{code}```\n"


def indented(text):
    return "".join(f"   {line}" for line in text.splitlines(keepends=True))


def result(reply, cut=False, small=True):
    return edited({"m.py": BUG}, reply, "m.py::f", cut=cut, small=small)["m.py"]


REPLIES = {
    "bare": FIX,
    "prose around bare code": f"Here's the fix (it's small):\n\n{FIX}\nThat's all.\nIt adds 1.",
    "indented with no fence": f"Try this:\n\n{indented(FIX)}\nDone.",
    "no language": fenced(FIX, ""),
    "a path after the fence": fenced(FIX, 'python title="m.py"'),
    "tildes": f"~~~py\n{FIX}~~~",
    "crlf": f"Fix:\n{fenced(FIX)}".replace("\n", "\r\n"),
    "unclosed": f"Sure.\n```python\n{FIX}".rstrip(),
    "unopened": f"{FIX}```\nThis adds one.",
    "opened after prose": f"Here it is: {fenced(FIX)}",
    "closed after code": f"```python\n{FIX.rstrip()}```\nDone.",
    "never closed before the next": f"```python\n{BUG}\n{fenced(FIX)}",
    "in a list": f"1. Fix it:\n{indented(fenced(FIX))}2. Run it.",
    "old then new": f"Yours:\n{fenced(BUG)}Fixed:\n{fenced(FIX)}",
    "new then old": f"Fixed:\n{fenced(FIX)}It was:\n{fenced(BUG)}",
    "a line quoted, and its fix": fenced("return x - 1\n") + fenced("return x + 1\n") + fenced(FIX),
    "a traceback": fenced("E   assert 0 == 2\nm.py:2: in f\n", "") + fenced(FIX),
    "repeated": f"{fenced(FIX)}In short:\n{fenced(FIX)}",
    "beside requests": f"READ: m.py\n{fenced(FIX)}GREP: f(\nINTENDED: The test says so.",
    "demo after": fenced(FIX) + fenced("from m import f\nprint(f(1))\n") + fenced("pytest\n", "sh"),
    "broken demo": fenced(f"{FIX}\n>>> f(1)\n2\nprint(f(\n"),
    "think": f"<think>\n{fenced(DRAFT)}</think>\n{fenced(FIX)}",
    "think with no opening": f"Hmm.\n{fenced(DRAFT)}</think>\n\n{FIX}",
    "think with an open fence": f"<think>```python\n{DRAFT}</think>{FIX}",
    "a whole diff": fenced(" def f(x):\n-    return x - 1\n+    return x + 1\n", "diff"),
    "the test quoted": fenced("def test_f():\n    assert f(1) == 2\n") + fenced(FIX),
    "a test named in prose": f"To make test_m.py pass:\n{fenced(FIX)}",
    "a contradiction and a fix": f"CONTRADICTION: none really.\n{fenced(FIX)}",
}


@pytest.mark.parametrize("small", [True, False])
@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_the_fix_is_found(reply, small):
    assert result(reply, small=small) == FIX


@pytest.mark.parametrize(
    "value",
    [
        "'```'",
        '"```python\\n" + x + "\\n```"',
        '"""\n```python\ncode\n```\n"""',
        "x.split('</think>')",
        '"""\n<think>\n</think>\n"""',
    ],
)
@pytest.mark.parametrize("frame", ["```python\n{}```\nDone.", "```\n{}\nThat's it.", "{}"])
def test_markup_in_a_string_is_code(value, frame):
    code = f"def f(x):\n    x = {value}\n    return x\n"
    assert ast.dump(ast.parse(result(frame.format(code)))) == ast.dump(ast.parse(code))


def test_prose_in_a_fence_is_forgiven_only_a_small_model():
    reply = fenced(f"{FIX}and the rest as it was\n    return 0\n")
    assert result(reply) == FIX
    with pytest.raises(Rejected, match="not valid Python"):
        result(reply, small=False)


def test_imports_and_helpers_may_be_in_other_blocks():
    blocks = [
        "import numpy as np\n",
        "N = 1\ndef f(x): return g(x) + N\n",
        "g = np.abs\nsample = 5\n",
    ]
    assert result("And:\n".join(map(fenced, blocks))) == (
        "import numpy as np\n\ng = np.abs\nN = 1\n\n\ndef f(x):\n    return g(x) + N\n"
    )


def test_a_cut_reply_counts_only_if_its_block_closed():
    assert result(f"{fenced(FIX)}Or:\n```python\n{DRAFT}", cut=True) == FIX
    for reply in (f"```python\n{FIX}", FIX, f"<think>{fenced(FIX)}"):
        with pytest.raises(Rejected, match="cut off"):
            result(reply, cut=True)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("", "does not define `f`"),
        ("You should add one instead.", "does not define `f`"),
        (f"<think>\n{fenced(FIX)}</think>\nI cannot.", "does not define `f`"),
        (fenced(FIX) + fenced(f"# conftest.py\n{DRAFT}"), "may not be changed"),
        (fenced("def f(x):\n    y = 1\n    return (y +\n"), "not valid Python"),
        (fenced("def f(x):\n    ...\n"), "unwritten"),
        (fenced("def f(x):\n    x += 1\n    # ... and so on\n"), "take the place of this code"),
        (f"{fenced(DRAFT)}No, wait.\n{fenced(FIX)}", "`f` is given twice"),
        (fenced("def f(x:\n    return 0\n") + fenced(FIX), "not valid Python"),
        (fenced("def test_f():\n    assert f(1) == 0\n"), "may not be changed"),
        (f"**tests/conftest.py**\n{fenced(FIX)}", "may not be changed"),
        (fenced("[tool.pytest]\naddopts = ['-k', 'not f']\n", "toml"), "does not define `f`"),
        ("x" * (MAX_CHARACTERS + 1), "200,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_no_candidate(reply, message):
    with pytest.raises(Rejected, match=message):
        result(reply)


@pytest.mark.parametrize("label", ["CONTRADICTION:", "**CONTRADICTION:**", "**Contradiction**:"])
def test_a_contradiction_carries_its_explanation(label):
    reply = f"I looked.\n{label} f(1) cannot be\nboth 2 and 3.\n\n{fenced('assert f(1) == 2')}"
    with pytest.raises(Contradiction, match=r"^f\(1\) cannot be both 2 and 3\.$"):
        result(reply)


def test_asserts_are_read_wherever_they_stand():
    reply = """<think>
assert f(0) == 99
</think>
We assert that it works:
1. `assert f(1) == 2`
- assert f(2) == 3  # two
```python
def f(x):
    assert x >= 0
def test_f():
    assert f([
        1,
    ]) == '```'
    assert f(1)==2
    assert f(3) ==
assert f(4) == 12"""
    whole = ["assert f(1) == 2", "assert f(2) == 3", "assert f([\n        1,\n    ]) == '```'"]
    assert read_asserts(reply) == [*whole, "assert f(4) == 12"]
    assert read_asserts(reply, cut=True) == whole


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("7", 0.7),
        ("10.", 1.0),
        ("0", 0.0),
        ("**Score:** 8.5/10", 0.85),
        ("Rating (0-10): 6", 0.6),
        ('{"score": 9, "reason": "2 nits"}', 0.9),
        ("It passes 3/10 tests.\nRating: [[2]]", 0.2),
        ("On a scale of 0 to 10, I would rate this solution a 7.", 0.7),
        ("I'd give it an 8 out of 10.", 0.8),
        ("Bewertung: 8 von 10", 0.8),
        ("\u8bc4\u5206: 6/10", 0.6),
        ("Rating: 7\nIt fails on 2 inputs.", 0.7),
        ("I would say 7/10, as 2 names are poor.", 0.7),
        ("7 out of 10. It is nearly right.", 0.7),
        ("It passes 3/10 tests.", None),
        ("1. It is short.\n2. It is right.\n\n9", 0.9),
        ("8 - correct, though 2 names are poor", 0.8),
        ("Thus the correctness score is 4", 0.4),
        ("Score: 85/100", 0.85),
        ("Score: 7,5", 0.75),
        ("<think>Score: 2</think>\n9/10", 0.9),
        ("Score: 42", None),
        ("Score: -1", None),
        ("1. It is short.\n2. It is right.", None),
        ("One, it fails on 3 inputs.", None),
        ("I must rate it from 0 to 10.", None),
        ("", None),
    ],
)
def test_ratings(reply, expected):
    assert read_rating(reply) == (None if expected is None else pytest.approx(expected))


def test_thinking_that_never_ends_leaves_no_answer():
    assert without_thinking("<think>\nFirst,") == ""
    assert without_thinking("<think>a</think>\n\nAnswer") == "Answer"


PARTS = [FIX, "```", "```python\n", "\n", "    ", "\t", '"""', "'", "(", "\\", "#", "@", "\0", "\r"]
PARTS += ["<think>", "</think>", "assert ", "class C:", "def f(", "x", ";", "Score: ", "9", "\f"]
PARTS += ["<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE\n", "@@\n", "-", "m.py\n", BUG]


@seed(5)
@settings(database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join), st.booleans(), st.booleans())
def test_any_reply_gives_a_valid_result_or_is_rejected(reply, cut, small):
    with suppress(Rejected):
        names = [node.name for node in ast.parse(result(reply, cut, small)).body]
        assert names == ["f"] or (not small and names == ["f", "C"])
    for statement in read_asserts(reply, cut):
        assert [type(node) for node in ast.parse(statement).body] == [ast.Assert]
    assert 0 <= (read_rating(reply) or 0) <= 1


@pytest.mark.parametrize(
    ("header", "is_test"),
    [
        ("pruefe()", True),
        ("verify(self)", True),
        ("test_f(tmp_path)", True),
        ("checksum(x)", False),
        ("maintain(self, x)", False),
    ],
)
def test_a_function_that_holds_tests_is_known_by_its_parameters(header, is_test):
    assert read_asserts(f"def {header}:\n    assert f(1)\n") == ["assert f(1)"] * is_test
