import contextlib
import dataclasses
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.errors import LatsError
from pytest_lats.github import render
from pytest_lats.github.proposal import proposal_of
from pytest_lats.report import reading
from pytest_lats.result import Checkout, Result, TaskResult, Verdict

TASK = TaskResult(("m.py::f",), ("t",), Verdict.SOLVED, "Passes.", evidence=("It ran.",))
DIFF = "--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\n-a\n+b\n"
RESULT = Result("model", (TASK,), diff=DIFF, git=Checkout("a" * 40, "app/"))
GOOD = dataclasses.asdict(RESULT)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "report.json"

    def read(data):
        path.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return proposal_of(reading.read_report(path))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_result_comes_back_whole(read, encoding):
    proposal = read(json.dumps(GOOD).encode(encoding))
    assert proposal.result == RESULT
    assert proposal.patch == DIFF.replace("/m.py", "/app/m.py")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not JSON"),
        (b"PK\x03\x04\xff", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        ([], "no list of tasks"),
        (GOOD | {"version": 2}, "not a version 1"),
        (GOOD | {"tasks": [{}] * 5001}, "over 5000 tasks"),
        (GOOD | {"tasks": [GOOD["tasks"][0] | {"verdict": "great"}]}, r"\[0\].verdict must be one"),
        (GOOD | {"tasks": [GOOD["tasks"][0] | {"tests": "t"}]}, "tests must be a list"),
        (GOOD | {"usage": {"cost": float("nan")}}, "cost must be a number"),
        (GOOD | {"model": None}, "model must be text"),
        (GOOD | {"git": {"head": "../../user", "prefix": ""}}, "full hash"),
        (GOOD | {"git": {"head": "a" * 40, "prefix": ".gi"}}, "ends with /"),
        (GOOD | {"git": {"head": "a" * 40, "prefix": "../"}}, "outside the repository"),
        (GOOD | {"git": {"head": "a" * 40, "prefix": ".github/workflows/"}}, "workflow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_report_is_refused_with_its_cause(read, data, message):
    with pytest.raises(LatsError, match=message):
        read(data)


def test_a_missing_or_huge_report_is_refused(tmp_path):
    with pytest.raises(LatsError, match="No such file"):
        reading.read_report(tmp_path / "report.json")
    with (tmp_path / "report.json").open("wb") as file:
        file.truncate(reading.MAX_REPORT + 1)
    with pytest.raises(LatsError, match="over 64 MiB"):
        reading.read_report(tmp_path / "report.json")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(data=st.data(), value=JSON)
def test_any_value_in_any_field_is_refused_or_can_be_posted(read, data, value):
    report = json.loads(json.dumps(GOOD))
    record = data.draw(st.sampled_from([report, report["usage"], report["git"], *report["tasks"]]))
    record[data.draw(st.sampled_from(sorted(record)))] = value
    with contextlib.suppress(LatsError):
        assert render.description(read(report)).encode().startswith(b"### pytest-lats")


@pytest.mark.parametrize("origin", ["start", "model", "edit", "hook", "docstring", "hypothesis"])
def test_every_origin_that_a_release_has_written_is_read(read, origin):
    node = {"id": 1, "parent": 0, "reward": 1, "visits": 1, "value": 1, "origin": origin}
    proposal = read(GOOD | {"tasks": [GOOD["tasks"][0] | {"nodes": [node]}]})
    assert proposal.result.tasks[0].nodes[0].origin == origin
