import json
from dataclasses import replace

import pytest

from pytest_lats.report.document import redacted, to_json
from pytest_lats.result import (
    CheckResult,
    NodeResult,
    Question,
    Result,
    Suspect,
    TaskResult,
    Usage,
    Verdict,
)

SECRET = "correct-horse-battery-staple"
DIFF = "--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n"
TASK = TaskResult(("m.py::f",), ("t.py::t",), Verdict.SOLVED, "It passes.", 1.0, diff=DIFF)


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", SECRET)


def test_the_report_keeps_the_contract():
    task = replace(TASK, nodes=(NodeResult(1, 0, 0.5, 2, 0.75, "Why."),))
    report = json.loads(to_json(Result("tiny", (task,), Usage(3, 900, 240), DIFF, "fix.patch")))
    run = {"version": 1, "model": "tiny", "patch": "fix.patch", "applied": False, "diff": DIFF}
    usage = {"requests": 3, "prompt_tokens": 900, "completion_tokens": 240}
    task = {"targets": ["m.py::f"], "tests": ["t.py::t"], "verdict": "solved", "reward": 1.0}
    node = {"id": 1, "parent": 0, "reward": 0.5, "visits": 2, "value": 0.75, "reflection": "Why."}
    assert run.items() <= report.items()
    assert usage.items() <= report["usage"].items()
    assert task.items() <= report["tasks"][0].items()
    assert node.items() <= report["tasks"][0]["nodes"][0].items()


def test_a_diff_keeps_its_bytes_in_any_encoding():
    patch = DIFF.replace("x = 2\n", "x = 'цена'\r\n").encode("cp1251")
    text = to_json(Result("tiny", diff=patch.decode(errors="surrogateescape")))
    assert json.loads(text.encode("ascii"))["diff"].encode(errors="surrogateescape") == patch


def test_a_secret_is_masked_at_every_depth():
    text = f"got {SECRET} here"
    checks = (CheckResult(text, text, False),)
    node = NodeResult(0, None, 0, 1, 0, text, note=text, diff=text, checks=checks, traceback=text)
    task = replace(
        TASK,
        reason=text,
        nodes=(node,),
        evidence=(text,),
        suspects=(Suspect(text, 1, text),),
        details={text: [{"deep": text}]},
    )
    result = Result(text, (task,), diff=DIFF, notes=(text,), error=text)
    assert SECRET not in to_json(result)
    safe = redacted(result)
    assert safe.error.startswith("got ")
    assert (safe.diff, safe.tasks[0].diff, len(safe.notes)) == (DIFF, DIFF, 1)
    assert safe.tasks[0].verdict is Verdict.SOLVED


def test_a_diff_with_a_secret_is_withheld_and_never_altered():
    leaky = f"{DIFF} key = '{SECRET}'\n"
    task = replace(TASK, diff=leaky, alternatives=(leaky, DIFF))
    safe = redacted(Result("tiny", (task,), diff=leaky, patch="fix.patch"))
    assert (safe.diff, safe.patch) == ("", "fix.patch")
    assert (safe.tasks[0].diff, safe.tasks[0].alternatives) == ("", (DIFF,))
    assert ["the patch file has" in note for note in safe.notes] == [True]
    assert redacted(safe) == safe


@pytest.mark.parametrize(("other", "shown"), [(f"{DIFF} key = '{SECRET}'\n", ""), (DIFF, DIFF)])
def test_a_question_s_other_diff_is_exact_or_withheld(other, shown):
    task = replace(TASK, question=Question("f(1)", "gives 2", "gives 3", other))
    report = json.loads(to_json(Result("tiny", (task,))))
    assert report["tasks"][0]["question"]["other_diff"] == shown
    assert len(report["notes"]) == (0 if shown else 1)
