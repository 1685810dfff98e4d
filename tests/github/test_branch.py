"""`pytest-lats propose --pull-request`."""

import pytest

from tests.support.github import Answer


@pytest.fixture
def pushed(job, github):
    """A failing push to a branch that has no pull request."""
    github.pulls.clear()
    job.name, job.event = "push", {}
    return job


def test_a_failing_push_gets_a_pull_request_with_the_exact_bytes_and_modes(job, github):
    script = b"# coding: cp1251\r\nx = bug  # \xef\r\n"
    job.push({"bin/run.py": script}, modes={"bin/run.py": "100755"})
    job.name, job.event = "push", {}
    job.report({"bin/run.py": script.replace(b"bug", b"1"), "bin/new/n.py": b"n = 1\n"})
    job.propose("--pull-request")
    pull = github.pulls[-1]
    assert (pull["base"]["ref"], pull["title"]) == ("topic", "Fix 2 failing tests")
    assert "test_cart.py::test_total" in pull["body"]
    assert github.files(pull["head"]["ref"]) == job.fixed
    assert github.sha(f"{pull['head']['ref']}^") == github.sha("topic") == job.head
    assert github.git("ls-tree", pull["head"]["ref"], "bin/run.py").startswith(b"100755")
    assert github.comments == github.reviews == []


def test_a_push_opens_nothing_unless_asked(pushed, github):
    pushed.fix(v5="5")
    assert "--pull-request opens one" in pushed.propose()
    assert github.writes() == []


def test_reruns_keep_to_one_pull_request(pushed, github):
    for value in ("5", "5", "6"):
        pushed.fix(v5=value)
        pushed.propose("--pull-request")
    (pull,) = github.pulls
    assert github.files(pull["head"]["ref"]) == pushed.fixed
    assert github.writes().count("git/create-commit") == 2


@pytest.mark.parametrize("amend", [False, True])
def test_a_persons_work_on_the_bots_branch_is_never_overwritten(pushed, github, amend):
    pushed.fix(v5="5")
    pushed.propose("--pull-request")
    branch = github.pulls[0]["head"]["ref"]
    message = github.git_get_commit(github.sha(branch))["message"] if amend else "Polish"
    parent = pushed.head if amend else github.sha(branch)
    theirs = github.commit(branch, {"other.py": b"x = 9\n"}, [parent], message=message)
    pushed.fix(v5="6")
    assert "left alone" in pushed.propose("--pull-request")
    assert github.sha(branch) == theirs


def test_a_fix_that_was_turned_down_is_not_opened_again(pushed, github):
    pushed.fix(v5="5")
    pushed.propose("--pull-request")
    github.pulls[0]["state"] = "closed"
    assert "was closed" in pushed.propose("--pull-request")
    assert len(github.pulls) == 1


def test_nothing_is_opened_where_the_branch_has_moved_on(pushed, github):
    pushed.fix(v5="5")
    github.commit("topic", {"z.py": b"z\n"}, [pushed.head])
    assert "moved on" in pushed.propose("--pull-request")
    assert github.writes() == []


def test_a_repository_that_bars_actions_from_opening_pull_requests_is_told_so(pushed, github):
    def refuse():
        raise Answer(403, "GitHub Actions is not permitted to create or approve pull requests.")

    github.before["pulls/create"] = [refuse]
    pushed.fix(v5="5")
    assert "not permitted to create" in pushed.propose("--pull-request")
    pushed.propose("--pull-request")
    assert len(github.pulls) == 1


def test_a_token_that_cannot_push_suggests_instead(job, github):
    github.writable = {"pull-requests"}
    job.fix(v5="5")
    assert "No pull request was opened" in job.propose("--pull-request")
    assert github.accept_suggestions() == job.fixed


@pytest.mark.parametrize("path", ["link.py", "link.py/hook.py"])
def test_a_path_through_a_symbolic_link_is_refused(job, github, path):
    job.push({"link.py": b".github/workflows"}, modes={"link.py": "120000"})
    job.report({path: b"x = 1\n"})
    assert "no plain file" in job.propose("--pull-request", status=1)
    assert github.writes() == []


def test_a_branch_with_the_bots_name_is_no_obstacle(pushed, github):
    theirs = github.commit("pytest-lats", {"z.py": b"z\n"}, [pushed.head])
    pushed.fix(v5="5")
    for _ in range(2):
        pushed.propose("--pull-request")
    (pull,) = github.pulls
    assert github.files(pull["head"]["ref"]) == pushed.fixed
    assert github.sha("pytest-lats") == theirs
