from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.patch.diff import diff, patched
from pytest_lats.report.steps import step

START = [f"v{n}\n" for n in range(60)]
EDITS = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 3), st.integers(0, 3)), max_size=4)


def edited(edits):
    lines = list(START)
    for at, dropped, added in edits:
        lines[at : at + dropped] = [f"new {at} {n}\n" for n in range(added)]
    return {"m.py": "".join(lines).encode()}


@settings(derandomize=True, deadline=None, max_examples=100)
@given(EDITS, EDITS, EDITS)
def test_the_step_leads_from_the_parent_to_the_child(shared, undone, added):
    start, parent, child = edited([]), edited(shared + undone), edited(shared + added)
    assert parent | patched(parent, step(diff(start, parent), diff(start, child))) == child


def test_a_file_that_only_one_of_them_creates_is_in_the_step():
    shown = step(diff({}, {"a.py": b"a\n"}), diff({}, {"b.py": b"b\n"})).splitlines()
    assert [line for line in shown if len(line) == 2] == ["-a", "+b"]


def test_there_is_no_step_between_diffs_of_different_code_or_damaged_ones():
    one, other = (diff({"m.py": old}, {"m.py": b"c\n"}) for old in (b"a\n", b"b\n"))
    assert step(one, other) == step(one, one.replace("-a\n", "")) == ""
