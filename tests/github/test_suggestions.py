import difflib

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.github.patch import parse
from pytest_lats.github.suggestions import Suggestion, suggest
from pytest_lats.patch.diff import diff

BEFORE = [f"v{n}\n" for n in range(1, 31)]
EDITS = st.lists(
    st.tuples(st.integers(0, 30), st.integers(0, 3), st.lists(st.sampled_from(["x\n", "\n"]))),
    min_size=1,
    max_size=4,
)


def unchanged(first, count):
    """A hunk of GitHub's diff that holds these lines."""
    lines = "".join(f" {line}" for line in BEFORE[first - 1 : first - 1 + count])
    return f"@@ -{first},{count} +{first},{count} @@\n{lines}"


def suggested(after, pull_diff):
    before = "".join(BEFORE).encode()
    (change,) = parse(diff({"m.py": before}, {"m.py": "".join(after).encode()}), "")
    return suggest(change, before, pull_diff)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(EDITS)
def test_in_a_new_file_any_fix_becomes_suggestions_that_give_its_bytes(edits):
    after = list(BEFORE)
    for start, count, lines in edits:
        after[start : start + count] = lines
    if after == BEFORE:
        return
    lines, taken = list(BEFORE), 31
    for each in reversed(suggested(after, "".join(difflib.unified_diff([], BEFORE)))):
        assert 1 <= each.first <= each.last < taken
        assert each.text != "\n"
        lines[each.first - 1 : each.last], taken = [each.text], each.first
    assert "".join(lines) == "".join(after)


def test_an_insertion_at_a_hunks_edge_is_anchored_inside_it():
    hunk = unchanged(10, 4).rstrip()
    above = suggested([*BEFORE[:9], "x\n", *BEFORE[9:]], hunk)
    below = suggested([*BEFORE[:13], "x\n", *BEFORE[13:]], hunk)
    assert above == [Suggestion("m.py", 10, 10, "x\nv10\n")]
    assert below == [Suggestion("m.py", 13, 13, "v13\nx\n")]
    assert suggested([*BEFORE[:14], "x\n", *BEFORE[14:]], hunk) is None


def test_no_suggestion_spans_two_hunks():
    hunks = unchanged(1, 4) + unchanged(6, 4)
    apart = suggested([*BEFORE[:3], "x\n", BEFORE[4], "y\n", *BEFORE[6:]], hunks)
    assert [(each.first, each.last) for each in apart] == [(4, 4), (6, 6)]
    assert suggested([*BEFORE[:3], "x\n", *BEFORE[6:]], hunks) is None
