"""``--lats-update-tests``, through the real command."""

import subprocess

import pytest

from pytest_lats.tasks.outdated import deliberate_change, with_outdated_tests
from tests.support.planning import planner_of, project_in
from tests.support.projects import block, fill, run_pytest, write
from tests.support.server import ScriptedServer

SOURCE = "def shipping(total):\n    return 0 if total >= 50 else 5\n"
DEARER = SOURCE.replace("else 5", "else 6")
TESTS = """\
import pytest
from m import shipping

def test_small():
    assert shipping(10) == 5
    assert shipping(50) == 0

@pytest.mark.parametrize("total, cost", [(1, 5), (99, 0)])
def test_table(total, cost):
    assert shipping(total) == cost
"""
SMALL = block("test_m.py", "    assert shipping(10) == 5", "    assert shipping(10) == 6")
ROW = '@pytest.mark.parametrize("total, cost", [(1, 5), (99, 0)])'
UPDATE = SMALL + block("test_m.py", ROW, ROW.replace("(1, 5)", "(1, 6)"))
OPTIONS = ("--lats-update-tests", "--lats-apply", "--lats-workers=1", "--lats-n=1")


def commit(folder, subject):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", subject]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
    return folder


def changed(folder, source):
    commit(write(folder, {"m.py": SOURCE, "test_m.py": TESTS, ".gitignore": "__*"}), "Start")
    return commit(write(folder, {"m.py": source}), "Charge more for small orders")


def test_only_a_change_to_the_code_or_a_hint_opens_the_failing_files(tmp_path):
    def opened(hint=None):
        access = planner_of(project_in(tmp_path)).access
        return with_outdated_tests(access, ["test_m.py::test_small"], hint).open_tests

    commit(write(tmp_path, {"m.py": SOURCE, "test_m.py": "", "test_n.py": TESTS}), "Start")
    write(tmp_path, {"test_m.py": TESTS})
    assert opened() == set()
    assert opened("Shipping is 6 now") == {"test_m.py"}
    write(tmp_path, {"m.py": DEARER})
    assert opened() == {"test_m.py"}


def test_the_change_that_is_shown_holds_no_test_and_no_secret(tmp_path):
    write(changed(tmp_path, DEARER), {"test_m.py": "# private", ".env": "TOKEN=private"})
    change = deliberate_change(planner_of(project_in(commit(tmp_path, "More"))).access)
    assert "Charge more" in change and "+    return 0 if total >= 50 else 6" in change
    assert "private" not in change


def test_an_update_keeps_the_change_and_shows_each_expectation(tmp_path):
    changed(tmp_path, DEARER)
    less = block(
        "test_m.py", "def test_small():\n    assert shipping(10) == 5", "def test_small():"
    )
    less += block("test_m.py", ROW, ROW.replace("(1, 5)", "(1, 6)"))
    put_back = block(
        "test_m.py", "def test_small():", "def test_small():\n    assert shipping(10) == 6"
    )
    with ScriptedServer([less, put_back]) as server:
        done = fill(tmp_path, server, *OPTIONS)
    assert (done.status, done.verdicts) == (0, ["plausible"]), done.output
    assert "test_m.py may be edited" in server.prompts[0] and "Charge more" in server.prompts[0]
    assert "no longer checks `shipping(10) == 5`" in server.prompts[1]
    shown = " ".join(done.output.split())
    assert "now expects `shipping(10) == 6`" in shown
    assert len([each for each in done.task["warnings"] if "now expects" in each]) == 2
    assert (tmp_path / "m.py").read_text() == DEARER
    assert "3 passed" in run_pytest(tmp_path).output


@pytest.mark.parametrize(
    "reply",
    [
        SMALL + block("test_m.py", ROW, ROW.replace("(1, 5), ", "")),
        SMALL + block("test_m.py", ROW, f"@pytest.mark.skip\n{ROW}"),
        UPDATE.replace("== 6", "> 0"),
    ],
    ids=["a row is dropped", "a test is skipped", "a check is weaker"],
)
def test_a_weaker_test_is_never_applied(tmp_path, reply):
    with ScriptedServer([reply]) as server:
        done = fill(changed(tmp_path, DEARER), server, *OPTIONS, "--lats-strategy=greedy")
    assert (done.status, done.verdicts) == (1, ["suspect"]), done.output
    assert (tmp_path / "test_m.py").read_text() == TESTS


def test_a_test_follows_a_rename(tmp_path):
    changed(tmp_path, SOURCE.replace("shipping", "postage"))
    whole = block("test_m.py", TESTS.rstrip(), TESTS.replace("shipping", "postage").rstrip())
    with ScriptedServer([whole]) as server:
        done = fill(tmp_path, server, *OPTIONS)
    assert (done.status, done.verdicts) == (0, ["plausible"]), done.output
    assert "-def shipping(total):" in server.prompts[0]


def test_with_a_hint_the_code_and_the_tests_may_both_change(tmp_path):
    own_slip = "from collections import Mapping\n" + TESTS
    write(tmp_path, {"m.py": SOURCE, "test_m.py": own_slip.replace("\n", "\r\n").encode()})
    reply = UPDATE + block("m.py", SOURCE.rstrip(), DEARER.rstrip())
    reply += block("test_m.py", "from collections import Mapping", "from typing import Mapping")
    with ScriptedServer([reply]) as server:
        closed = fill(tmp_path, server, *OPTIONS)
        assert (closed.verdicts, server.requests) == (["skipped"], [])
        assert "opened no test" in closed.report["notes"][0]
        done = fill(tmp_path, server, *OPTIONS, "--lats-hint=Small orders cost 6 now")
    assert (done.status, done.verdicts) == (0, ["plausible"]), done.output
    assert b"    assert shipping(10) == 6\r\n" in (tmp_path / "test_m.py").read_bytes()


def test_without_the_option_the_tests_stay_closed(tmp_path):
    with ScriptedServer([UPDATE]) as server:
        done = fill(changed(tmp_path, DEARER), server, "--lats-no-edits", "--lats-strategy=greedy")
    assert done.verdicts == ["unsolved"]
    assert "belongs to the tests" in done.task["reason"]
