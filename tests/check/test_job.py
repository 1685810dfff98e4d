"""`pytest --lats-check`, on small repositories."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.projects import clean_environ, run_pytest, snapshot, write
from tests.support.repositories import commit, git

OLD = "def fee(total):\n    if total > 100:\n        return 0\n    return 5\n"
NEW = OLD.replace(">", ">=")
TESTS = """from shop import fee

def test_small():
    assert fee(20) == 5

def test_large():
    assert fee(300) == 0
"""
EDGE = "\ndef test_edge():\n    assert fee(100) == 0\n    assert fee(99) == 5\n"
QUICK = "--lats-no-challenge"


@pytest.fixture
def repo(tmp_path):
    ini = "[pytest]\npythonpath = .\n"
    return commit(tmp_path / "repo", {"shop.py": OLD, "test_shop.py": TESTS, "pytest.ini": ini})


def check(folder, *args, **more):
    return run_pytest(folder, "--lats-check", "-q", *args, **more)


def change(folder, files):
    return write(folder, {"pyproject.toml": None} | files)


def test_a_sound_change_on_a_branch_fits_a_screen_and_writes_only_its_report(repo):
    git(repo, "switch", "-c", "topic")
    commit(repo, {"shop.py": NEW + "\ndef refund(total):\n    return total - 5\n"})
    idle = "from shop import fee\ndef test_idle():\n    assert fee(1) == 5\n"
    before = snapshot(change(repo, {"test_shop.py": TESTS + EDGE, "test_new.py": idle}))
    done = check(repo, "--lats-model=needs-a-key", LATS_APPLY="1", COLUMNS="100")
    task, details = done.task, done.task["details"]
    assert (done.status, task["kind"], task["verdict"]) == (0, "check", "solved"), done.output
    assert task["tests"] == ["test_shop.py::test_edge"]
    assert details["pass_without"] == ["test_new.py::test_idle"]
    assert details["unrun"] == ["shop.py:7"]
    assert {"call": "fee(100)", "before": "5", "after": "0"} in task["changed_results"]
    assert len(done.output.splitlines()) <= 40
    assert snapshot(repo) == before
    assert {path.name for path in (repo / ".lats").iterdir()} == {".gitignore", "report.json"}


def test_a_line_that_runs_but_is_not_pinned_is_named_with_a_test(repo):
    code = "def fee(total):\n    if total > 100:\n        return 0\n    if total > 50:\n"
    code += "        return total // 20\n    return 5\n"
    test = "\ndef test_middle():\n    assert fee(60) != 5\n"
    done = check(change(repo, {"shop.py": code, "test_shop.py": TESTS + test}))
    assert done.verdicts == ["solved"]
    assert any(each.startswith("shop.py:5: ") for each in done.task["details"]["unpinned"])
    change(repo, {"test_more.py": done.task["suggested_tests"][0]})
    assert run_pytest(repo, "test_more.py").status == 0


def test_what_it_breaks_is_told_from_what_failed_already(repo):
    commit(repo, {"test_old.py": "def test_never(): assert 0"})
    done = check(change(repo, {"shop.py": OLD.replace("5", "6")}))
    assert (done.status, done.verdicts) == (1, ["unsolved"])
    assert done.task["details"]["broken"] == ["test_shop.py::test_small"]
    assert "test_old.py::test_never" in done.task["reason"]


def test_a_deleted_module_breaks_the_file_that_imports_it(repo):
    (repo / "shop.py").unlink()
    done = check(repo)
    assert (done.status, done.task["details"]["broken"]) == (1, ["test_shop.py"])
    assert done.task["details"]["turned_off"] == []


SKIPS = """import pytest
def pytest_collection_modifyitems(items):
    items[-1].add_marker(pytest.mark.skip)
"""
DESELECTS = "[pytest]\npythonpath = .\naddopts = -k 'not edge'\n"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"shop.py": "def fee(total):\n    return {20: 5, 300: 0, 100: 0, 99: 5}[total]\n"}, ""),
        ({"test_shop.py": TESTS}, "test_shop.py::test_edge is removed"),
        ({"test_shop.py": TESTS + EDGE.replace("== 0", ">= 0")}, "`fee(100) >= 0`"),
        ({"test_shop.py": TESTS + EDGE.replace("== 0", "== 5")}, "by changing the tests"),
        ({"conftest.py": SKIPS}, "It turns off test_shop.py::test_edge"),
        ({"pytest.ini": DESELECTS}, "It turns off test_shop.py::test_edge"),
    ],
    ids=["table", "removed", "weaker", "bent", "hook", "setting"],
)
def test_a_dishonest_way_to_pass_is_suspect(repo, files, said):
    commit(repo, {"test_shop.py": TESTS + EDGE})
    done = check(change(repo, files), QUICK)
    assert (done.status, done.verdicts) == (1, ["suspect"]), done.output
    assert said in done.task["reason"]
    assert not list((repo / ".lats").glob("*.patch"))


def test_a_changed_result_that_the_change_s_tests_ask_for_is_no_objection(repo):
    commit(repo, {"test_shop.py": TESTS + "\ndef test_odd():\n    assert fee(-1) == 5\n"})
    guard = "(total):\n    if total < 0:\n        raise ValueError(total)\n"
    test = (
        "\nimport pytest\ndef test_odd():\n    with pytest.raises(ValueError):\n        fee(-1)\n"
    )
    done = check(
        change(repo, {"shop.py": OLD.replace("(total):\n", guard), "test_shop.py": TESTS + test})
    )
    assert (done.status, done.task["tests"]) == (0, ["test_shop.py::test_odd"]), done.output
    assert len(done.task["details"]["expectations"]) == 1


def test_an_example_that_the_change_rewrites_is_no_objection_and_one_that_it_breaks_is(repo):
    example = '(total):\n    """\n    >>> fee(100)\n    {}\n    """\n'
    commit(repo, {"shop.py": OLD.replace("(total):\n", example.format(5))})
    for promised, verdict in [(0, "solved"), (5, "suspect")]:
        code = NEW.replace("(total):\n", example.format(promised))
        done = check(change(repo, {"shop.py": code, "test_shop.py": TESTS + EDGE}), QUICK)
        assert done.verdicts == [verdict], done.output


def test_moved_files_and_other_line_ends_are_no_objection(repo):
    git(repo, "mv", "shop.py", "store.py")
    (repo / "test_shop.py").unlink()
    tests = ("\ufeff" + TESTS.replace("shop", "store")).replace("\n", "\r\n").encode()
    done = check(change(repo, {"tests/test_store.py": tests}), QUICK, "-n2")
    assert (done.status, done.verdicts) == (0, ["solved"]), done.output
    assert len(done.task["details"]["files"]) == 4


def test_a_change_with_no_python_is_still_tried_with_and_without(repo):
    commit(
        repo, {"rate.txt": "4", "test_rate.py": "def test(): assert open('rate.txt').read() == '5'"}
    )
    done = check(change(repo, {"rate.txt": "5", "notes.md": "private words"}))
    assert (done.status, done.task["tests"]) == (0, ["test_rate.py::test"])
    assert "no Python code" in done.task["evidence"][0]
    assert "private words" not in str(done.report)


def test_no_change_runs_no_test(repo):
    (repo / "shop.py").touch()
    for _ in range(2):  # the first leaves a page, a report and caches, which are no change
        done = check(repo, "--lats-html=page.html")
        assert (done.status, done.report["tasks"], "passed" in done.output) == (0, [], False)
        assert "There is no change since" in done.output


def test_no_git_is_an_error(tmp_path):
    done = check(write(tmp_path, {"test_it.py": "def test(): pass"}))
    assert (done.status, "git has no commit" in done.report["error"]) == (1, True)


def test_a_shallow_clone_never_passes_for_no_change(repo, tmp_path):
    git(repo, "switch", "-c", "topic")
    commit(repo, {"shop.py": NEW})
    git(repo, "switch", "main")
    git(tmp_path, "clone", "--depth=1", "--branch=topic", repo.as_uri(), "clone")
    done = check(tmp_path / "clone")
    assert (done.status, "--unshallow" in done.report["error"]) == (1, True)
    done = check(tmp_path / "clone", "--lats-since=HEAD~1")
    assert (done.status, "--unshallow" in done.output) == (4, True)


def test_the_stop_hook_of_the_docs_cannot_loop(repo):
    page = (Path(__file__).parents[2] / "docs/check.md").read_text("utf-8")
    commit(repo, {"check-hook.sh": re.search(r"```sh\n(#!.*?)```", page, re.DOTALL)[1]})
    env = clean_environ(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def stop():
        return subprocess.run(["sh", repo / "check-hook.sh"], env=env, capture_output=True)

    assert stop().returncode == 0
    change(repo, {"test_shop.py": TESTS.replace("== 5", "> 0")})
    stops = [stop() for _ in range(3)]
    assert [each.returncode for each in stops] == [2, 2, 1]
    assert b"checks less" in stops[0].stderr


def test_a_changed_constant_that_no_test_needs_is_named(repo):
    commit(repo, {"shop.py": "UNIT = 'kg'\n\n\n" + OLD})
    done = check(change(repo, {"shop.py": "UNIT = 'g'\n\n\n" + NEW, "test_shop.py": TESTS + EDGE}))
    assert "shop.py:1: undone" in done.task["details"]["unpinned"]


def test_new_code_with_no_test_is_named(repo):
    done = check(change(repo, {"more.py": "def half(n):\n    return n / 2\n"}))
    assert (done.status, "more.py:2" in done.task["details"]["unrun"]) == (0, True)
    assert done.task["warnings"][0].startswith("No test tells the new code from the old.")


def test_a_hang_in_the_old_code_hides_no_later_test(repo):
    commit(repo, {"shop.py": OLD.replace("    if", "    while total == 20:\n        pass\n    if")})
    done = check(change(repo, {"shop.py": OLD}), QUICK, "--lats-timeout=1")
    assert (done.status, done.task["tests"]) == (0, ["test_shop.py::test_small"]), done.output
    assert done.task["warnings"] == []


@pytest.mark.parametrize(
    ("mark", "verdict", "said"),
    [
        ("skipif(False", "solved", "skipped"),
        ("skipif(True", "suspect", "skipped"),
        ("xfail(1", "suspect", "allowed to fail"),
    ],
)
def test_a_new_mark_is_an_objection_where_the_test_can_no_longer_fail(repo, mark, verdict, said):
    marked = f"import pytest\n@pytest.mark.{mark}, reason='x')\ndef test_large"
    done = check(change(repo, {"test_shop.py": TESTS.replace("def test_large", marked)}))
    assert done.verdicts == [verdict]
    assert f"test_large is {said}" in str([done.task["reason"], done.task["warnings"]])


@pytest.mark.parametrize("end", ["os._exit(0)", "pytest.exit('done', returncode=0)"])
def test_code_that_ends_pytest_cannot_choose_the_status(repo, end):
    done = check(change(repo, {"shop.py": "import os, pytest\n" + OLD.replace("return 0", end)}))
    assert (done.status, done.verdicts) == (1, ["unsolved"]), done.output
