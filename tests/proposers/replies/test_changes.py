"""SEARCH/REPLACE blocks and unified diffs."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from pytest_lats.errors import Rejected
from pytest_lats.proposers.replies import NoEdit, read_patch
from tests.benchmarks.reply_forms import as_blocks, as_diff
from tests.support.replies import edited

SOURCE = "def f(x):\n    if x:  \n        return 1\n    return 0\n\n\ndef g(x):\n    return 0\n"
FIXED = SOURCE.replace("return 1", "return 2")
NAMES = "--- a/m.py\n+++ b/m.py\n"


def block(old, new, path="m.py"):
    return f"{path}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def after(reply, source=SOURCE, **options):
    return edited({"m.py": source}, reply, "m.py::f", **options)["m.py"]


FIX = block("        return 1\n", "        return 2\n")
HUNK = "     if x:\n-        return 1\n+        return 2\n"
REPLIES = {
    "a block": FIX,
    "no trailing space": block("    if x:\n        return 1\n", "    if x:\n        return 2\n"),
    "at the margin": block("if x:\n    return 1\n", "if x:\n    return 2\n"),
    "too deep": block("\t\t\treturn 1\n", "\t\t\treturn 2\n"),
    "in a list": "1. So:\n" + "".join(f"   {line}" for line in FIX.splitlines(keepends=True)),
    "in a fence, with CRLF": f"```\n{FIX}```\n".replace("\n", "\r\n"),
    "one after another": block("return 1\n", "return 3\n") + block("return 3\n", "return 2\n", ""),
    "repeated": f"{FIX}In short:\n{FIX}",
    "summed up as a diff": f"{FIX}In short:\n```diff\n-    return 1\n+    return 2\n```",
    "announced as a diff": f"```diff\n{NAMES}@@\n{HUNK}```\nAs a block:\n{FIX}",
    "a bullet about HTTP": f"{FIX}\n- DELETE: now returns 204\n- **MOVE:** is as it was",
    "prose that ends with a tag": f"{FIX}It drops all before </think>\nThat is all.",
    "prose with both tags": f"{FIX}It drops <think>...</think>\n",
    "after unopened thinking": f"{block('gone', 'x')}>>>>>>> REPLACE\nNo.</think>\n{FIX}",
    "after thinking": f"<think>\n{block('return 1', 'x')}>>>>>>> REPLACE\n</think>\n{FIX}",
    "a diff": f"{NAMES}@@ -2,2 +2,2 @@\n{HUNK}",
    "miscounted": f"```diff\n{NAMES}@@ -40,9 +41,1 @@\n{HUNK}```",
    "no numbers": f"{NAMES}@@ ... @@\n{HUNK}",
    "from git": f"diff --git a/m.py b/m.py\nindex 1a..2b 100644\n"
    f"{NAMES}@@ -2,2 +2,2 @@ def f\n{HUNK}",
    "no hunk header": f"```diff\n{NAMES}{HUNK}```",
    "prose after": f"{NAMES}@@\n{HUNK}\nWhat changed:\n- It gives 2.\n+ Nothing else.",
    "a list after": f"{NAMES}@@ -2,2 +2,2 @@\n{HUNK}\n- It gives 2.",
    "context that lost its space": f"{NAMES}@@\ndef f(x):\n{HUNK}     return 0\n\n\n def g(x):\n",
    "an envelope": f"*** Begin Patch\n*** Update File: m.py\n@@ def f(x):\n{HUNK}*** End Patch\n",
}


@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_the_edit_is_placed_by_its_old_lines(reply):
    assert after(reply) == FIXED


@pytest.mark.parametrize("header", ["@@ -8 +8 @@", "@@ -1 +1 @@ def g(x):"])
def test_a_right_number_or_a_heading_tells_two_places_apart(header):
    reply = f"{NAMES}{header}\n-    return 0\n+    return 5\n"
    assert after(reply) == SOURCE[:-2] + "5\n"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (
            block("return 7\n", ""),
            r"nowhere in m.py:\nreturn 7\nIt has no line `return 7`",
        ),
        (block("return\n", ""), "nowhere"),
        (block("if x:\nreturn 2\n", ""), "another order or indentation"),
        (
            block("    return 0\n", ""),
            r"2 places in m.py, from lines 4, 8:\n    return 0\nAdd lines",
        ),
        (block("", "A = 1\n"), "exists already"),
        (block("A = 1\n", "", "new.py"), "new.py does not exist"),
        (block("def g(x):\n", "def g(x)\n"), "After the edit, m.py is not valid Python"),
        ("<<<<<<< SEARCH\na\n=======\nb\n", "lacks a marker"),
        ("<<<<<<< SEARCH\na\n>>>>>>> REPLACE\n", "lacks a marker"),
        ("a\n=======\nb\n>>>>>>> REPLACE\n", "lacks a marker"),
        (f"{NAMES}@@ -1 +1 @@\n-    return 0\n+    return 5\n", "2 places"),
        (f"{NAMES}@@ -1 +1 @@\n-gone\n", r"nowhere in m.py:\ngone"),
        (f"{NAMES}@@\n-        return 1\n+        return 3\n", "nowhere"),
        (f"{NAMES}@@ -3,0 +4 @@\n+x = 1\n", "no context"),
        ("diff --git a/m.py b/m.py\nold mode 100644\nnew mode 100755\n", "cannot be applied"),
        ("--- a/m.py\n+++ b/n.py\n@@\n-def g(x):\n+def h(x):\n", "`MOVE: m.py n.py`"),
        ("m.py\n```python\ndef f(x):\n    return 3\n```", "`f` is changed twice"),
        (block("", "A = 1\n", "new.py") * 501, "over 500 edits"),
    ],
    ids=lambda value: value[:40],
)
def test_one_bad_edit_refuses_the_reply(reply, message):
    with pytest.raises(Rejected, match=message) as refusal:
        after(FIX + reply)
    assert not isinstance(refusal.value, NoEdit)


@pytest.mark.parametrize(
    "tail",
    ["m.py\n<<<<<<< SEARCH\ndef", f"{NAMES}@@\n-def g(x):\n+def g(x, y):", "```python\nA = 1"],
)
def test_a_reply_that_is_cut_within_an_edit_is_refused(tail):
    with pytest.raises(Rejected, match="cut off"):
        after(FIX + tail, cut=True)


def test_a_reply_that_is_cut_between_its_edits_is_refused_too():
    with pytest.raises(Rejected, match="cut off"):
        after(f"{FIX}\nThen, in the second fi", cut=True)


def test_a_block_may_be_needed_twice():
    once = block("a = 1\nb = 1\n", "b = 1\n")
    assert after(once + once, "a = 1\na = 1\nb = 1\n") == "b = 1\n"


def test_a_summary_does_not_add_its_lines_again():
    reply = block("a = 1\n", "a = 1\nb = 2\n") + block("z = 1\n", "z = 2\n")
    source = "a = 1\nm = 1\nz = 1\n"
    assert after(f"{reply}```diff\n a = 1\n+b = 2\n```", source) == "a = 1\nb = 2\nm = 1\nz = 2\n"


def test_a_diff_may_make_a_blocks_change_in_another_place():
    reply = block("a = 1\nf()\n", "a = 1\ng()\n") + f"{NAMES}@@\n b = 1\n-f()\n+g()\n"
    assert after(reply, "a = 1\nf()\nb = 1\nf()\n") == "a = 1\ng()\nb = 1\ng()\n"


def test_a_file_with_a_syntax_error_can_be_edited():
    assert after(block("def f(x)\n", "def f(x):\n"), SOURCE.replace(":", "", 1)) == SOURCE


def test_spaces_stand_for_the_files_tabs():
    reply = block(
        "    if x:\n        return 1\n", "    if x:\n        if y:\n            return 1\n"
    )
    source = "def f(x):\n\tif x:\n\t\treturn 1\n"
    assert after(reply, source) == source.replace("return", "if y:\n\t\t\treturn")


def test_files_are_created():
    reply = block("", "A = 1\n", "pkg/a.py") + block("", "", "pkg/__init__.py")
    reply += "diff --git a/pkg/e.py b/pkg/e.py\nnew file mode 100644\nindex 00..e6\n"
    reply += "--- /dev/null\n+++ b/pkg/b.py\n@@ -0,0 +1 @@\n+B = 2\n"
    assert edited({"m.py": SOURCE}, reply) == {
        "pkg/a.py": "A = 1\n",
        "pkg/__init__.py": "",
        "pkg/e.py": "",
        "pkg/b.py": "B = 2\n",
    }


def test_markers_in_a_listings_string_are_data():
    code = f'def f(x):\n    return """\n{FIX}{NAMES}@@ -1 +1 @@\n"""\n'
    assert after(f"```python\n{code}```") == code + SOURCE.partition("0\n")[2]


def test_an_underline_is_no_divider():
    source = '"""\nTitle\n=======\nold\n"""\n'
    reply = block("Title\n=======\nold\n", "Title\n=======\nnew\n")
    assert after(reply, source) == source.replace("old", "new")


STATEMENTS = [
    "a = 1",
    "a = 1  ",
    "b = 'é'",
    "",
    "# é\f",
    "if a:\n\tb = 2",
    "if a:\n    a = 1\n    \n    b = 2",
    "-- a",
    "DELETE: int",
    "READ: int",
    "++ a",
    'c = """\n```\n--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\nm.py\nDELETE: m.py\n</think>\n"""',
]
PROGRAMS = st.lists(st.sampled_from(STATEMENTS), max_size=4)
SAVED = st.sampled_from([("", "utf-8"), ("", "utf-8-sig"), ("# coding: latin-1\n", "latin-1")])


@seed(6)
@settings(database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.tuples(PROGRAMS, PROGRAMS, PROGRAMS), min_size=1, max_size=3),
    SAVED,
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.tuples(st.booleans(), st.booleans()),
    st.sampled_from([as_blocks, as_diff]),
    st.sampled_from(["{}", "READ: m.py\n{}\nGREP: a = 1\nINTENDED: The test says so."]),
)
def test_any_edit_comes_back_as_the_same_bytes(parts, saved, newline, ended, form, frame):
    def file(side):
        lines = ["z = 0", *(line for part in parts for line in [*part[2], *part[side]])]
        text = saved[0] + "\n".join(lines) + "\n" * ended[side]
        data = text.replace("\n", newline).encode(saved[1])
        return {"m.py": data, "pkg/m.py": data}

    before, wanted = file(0), file(1)
    has_newline = newline.encode() in before["m.py"]
    if before != wanted and has_newline and (reply := form(before, wanted)):
        reply = frame.format(reply)
        patch = read_patch(reply, cut=False, files=before, start=before, focus=[], check_path=len)
        assert patch.files == wanted


@seed(7)
@settings(database=None, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["\n", "\r\n", "\r"]), st.booleans()), min_size=1),
    st.sampled_from([as_blocks, as_diff]),
)
def test_mixed_line_ends_stay_on_their_lines(lines, form):
    old = "".join(f"a{n} = 0{end}" for n, (end, _) in enumerate(lines))
    new = "".join(f"a{n} = {int(is_new)}{end}" for n, (end, is_new) in enumerate(lines))
    if old != new:
        assert after(form({"m.py": old.encode()}, {"m.py": new.encode()}), old) == new
