"""What `pytest-lats propose` posts on a pull request, and when it stays silent."""

import pytest

from pytest_lats.result import Verdict
from tests.support.github import BOT, REPOSITORY, Answer, blocks


def test_a_fix_inside_the_diff_is_one_review_that_gives_the_patchs_bytes(job, github):
    job.fix(v4="'four'", v6="6\nextra = 0", v30="30")
    job.propose()
    assert github.writes() == ["pulls/create-review"]
    assert [(c["start_line"], c["line"]) for c in github.suggestions()] == [(4, 6), (None, 30)]
    assert github.accept_suggestions() == job.after_patch_file() == job.fixed
    for fact in (
        "Fix 2 failing tests",
        "::test_empty",
        "12 tests",
        "tiny-coder",
        "1,140",
        "$0.0123",
    ):
        assert fact in github.reviews[0]["body"]


@pytest.mark.parametrize(
    "more",
    [
        pytest.param(lambda job: {"cart.py": job.source(v18="0")}, id="between hunks"),
        pytest.param(lambda job: {"other.py": b"x = 2\n"}, id="another file"),
        pytest.param(lambda job: {"new folder/é.py": b"y = '```'\n"}, id="a new file"),
    ],
)
def test_a_fix_partly_outside_the_diff_is_a_comment_and_no_422(job, github, more):
    job.report({"cart.py": job.source(), **more(job)})
    job.propose()
    assert github.requests[-1] == ("issues/create-comment", 201)
    assert len(github.writes()) == 1
    assert job.after_command_in(github.comments[0]["body"]) == job.fixed


@pytest.mark.parametrize(
    "before",
    [
        b"a = 1\r\nb = bug\r\n",
        b"\xef\xbb\xbfb = bug\n",
        b"# coding: cp1251\nb = bug  # \xef\xf0\xe8\n",
        b"a = 1\nb = bug",
        "b = bug  # \u202e\n".encode(),
    ],
    ids=["crlf", "bom", "cp1251", "no final newline", "reordering character"],
)
def test_bytes_that_a_suggestion_could_change_go_in_a_command_that_keeps_them(job, github, before):
    job.push({"odd.py": before})
    job.report({"odd.py": before.replace(b"bug", b"2")})
    job.propose()
    assert github.writes() == ["issues/create-comment"]
    assert job.after_command_in(github.comments[0]["body"]) == job.after_patch_file() == job.fixed


def test_projects_in_folders_keep_their_own_proposals(job, github):
    job.push({"a/m.py": b"x = bug\n", "b c/m.py": b"x = bug\n"})
    for prefix in ("a/", "b c/"):
        job.report({"m.py": b"x = 1\n"}, prefix=prefix)
        job.propose()
        assert job.after_patch_file() == job.fixed
    assert [comment["path"] for comment in github.suggestions()] == ["a/m.py", "b c/m.py"]


def test_the_fixs_file_is_found_past_the_first_page_of_files(job, github):
    job.push({f"a{n}.py": b"x\n" for n in range(101)})
    job.fix(v5="5")
    job.propose()
    assert github.accept_suggestions() == job.fixed


def test_a_refused_review_becomes_a_comment(job, github):
    def refuse():
        raise Answer(422, "Line could not be resolved")

    github.before["pulls/create-review"] = [refuse]
    job.fix(v5="5")
    job.propose()
    assert job.after_command_in(github.comments[0]["body"]) == job.fixed


@pytest.mark.parametrize("verdict", [Verdict.SUSPECT, Verdict.PARTIAL, Verdict.UNSOLVED])
def test_only_verified_results_are_offered(job, github, verdict):
    after = {"cart.py": job.source(v5="cheat")}
    job.report(after, task={"verdict": verdict, "diff": "+v5 = cheat\n"})
    output = job.propose("--pull-request")
    assert github.writes() == []
    assert "cheat" not in output + job.summary
    assert f"::warning title=pytest-lats::cart.py::total is {verdict}." in output
    assert not (job.folder / "proposal.patch").exists()


def test_a_plausible_result_says_that_no_test_covers_it(job, github):
    job.report({"cart.py": job.source()}, task={"verdict": Verdict.PLAUSIBLE, "tests": ()})
    job.propose()
    assert "Fill in 1 function" in github.reviews[0]["body"]
    assert "No test of yours confirms it" in github.reviews[0]["body"]


def test_a_rerun_updates_its_comment_past_the_first_page_and_no_one_elses(job, github):
    for _ in range(205):
        github.say(github.comments, "Looks good", login="dev")
    job.fix(v18="1")
    job.propose()
    copy = github.say(github.comments, github.comments[-1]["body"], login="stranger")
    other = github.say(github.comments, "Coverage is 90%", login=BOT)
    job.fix(v18="2")
    job.propose()
    job.propose()
    assert github.writes() == ["issues/create-comment", "issues/update-comment"]
    assert job.after_command_in(github.comments[205]["body"]) == job.fixed
    assert "v18 = 1\n" in copy["body"]
    assert other["body"] == "Coverage is 90%"


@pytest.mark.parametrize("personal", [True, False], ids=["personal token", "app"])
def test_a_rerun_knows_its_comment_under_another_login(job, github, personal):
    job.fix(v18="1")
    job.propose()
    github.comments[0]["user"]["login"] = login = "dev" if personal else "fixer[bot]"
    github.user = login if personal else None
    job.fix(v18="2")
    job.propose(*([] if personal else ["--login", login]))
    assert github.writes() == ["issues/create-comment", "issues/update-comment"]


def test_reruns_repeat_no_suggestion_and_leave_only_the_newest_fix_open(job, github):
    for _ in range(120):
        github.say(github.inline, "Why?", login="dev", path="cart.py", line=5, start_line=None)
    job.fix(v5="5")
    job.propose()
    job.propose()
    assert github.writes() == ["pulls/create-review"]
    for values in ({"v5": "5", "v30": "30"}, {"v30": "31"}, {"v5": "6"}):
        job.fix(**values)
        job.propose()
        assert github.accept_suggestions() == job.fixed
    assert len(github.inline) == 122
    assert ["withdrawn" in review["body"] for review in github.reviews] == [True, False]


def test_a_later_commit_keeps_an_open_suggestion_and_replaces_an_outdated_one(job, github):
    job.fix(v5="5", v30="30")
    job.propose()
    job.push({"cart.py": job.source(v5="bug", v30="worse")})
    del github.inline[1]["line"]
    job.fix(v5="5", v30="30")
    job.propose()
    assert [comment.get("line") for comment in github.inline] == [5, None, 30]
    assert github.accept_suggestions() == job.fixed


def test_a_change_of_form_withdraws_the_other_form(job, github):
    job.fix(v5="5")
    job.propose()
    job.fix(v18="0")
    job.propose()
    assert github.suggestions() == []
    job.fix(v5="5")
    job.propose()
    assert blocks(github.comments[0]["body"], "diff") == []
    assert github.accept_suggestions() == job.fixed


def test_a_proposal_is_withdrawn_only_once_a_later_commit_has_no_fix(job, github):
    job.fix(v5="5")
    job.propose()
    job.report({}, task={"verdict": Verdict.UNSOLVED})
    job.propose()
    assert len(github.suggestions()) == 1
    job.push({"other.py": b"x = 3\n"})
    job.report({}, tasks=[])
    job.propose()
    assert github.suggestions() == github.comments == []
    assert "withdrawn" in github.reviews[0]["body"]


@pytest.mark.parametrize("when", ["pulls/get", "pulls/list-files"])
def test_nothing_is_posted_where_the_head_has_moved_on(job, github, when):
    job.fix(v5="5")
    github.before[when] = [lambda: github.commit("topic", {"z.py": b"z\n"}, [job.head])]
    assert "moved on" in job.propose()
    assert github.writes() == []


def test_nothing_is_posted_for_a_report_of_another_commit(job, github):
    job.fix(v5="5")
    job.push({"z.py": b"z\n"})
    assert "another commit" in job.propose()
    assert github.writes() == []


@pytest.mark.parametrize("sign", [{"author": BOT}, {"message": "Fix\n\nProposed-by: pytest-lats"}])
def test_nothing_is_posted_on_the_bots_own_commit(job, github, sign):
    job.push({"z.py": b"z\n"}, **sign)
    job.fix(v5="5")
    assert "the bot's own" in job.propose("--pull-request")
    assert github.writes() == []


def test_nothing_is_posted_on_a_closed_pull_request(job, github):
    github.pulls[0]["state"] = "closed"
    job.fix(v5="5")
    assert "closed" in job.propose()
    assert github.writes() == []


def test_nothing_is_posted_where_the_patch_does_not_fit_the_head(job, github):
    job.report({}, diff="--- a/other.py\n+++ b/other.py\n@@ -1 +1 @@\n-x = 7\n+x = 8\n")
    assert "does not fit" in job.propose()
    assert github.writes() == []


def test_a_report_of_the_merge_commit_is_posted_and_says_so(job, github):
    merge = github.commit("merge", github.files(job.head), [job.base, job.head])
    job.report({"cart.py": job.source()}, tested=merge)
    job.propose()
    assert github.accept_suggestions() == job.fixed
    assert f"the merge of {job.head}" in github.reviews[0]["body"]


def test_a_fix_that_fits_only_the_merge_commit_is_never_a_suggestion(job, github):
    merged = job.source(v3="'from main'", v5="bug", v30="bug")
    merge = github.commit("merge", {"cart.py": merged}, [job.base, job.head])
    job.report({"cart.py": merged.replace(b"bug", b"0")}, tested=merge)
    job.propose()
    assert github.writes() == ["issues/create-comment"]
    assert "merge the base branch before" in github.comments[0]["body"]


@pytest.mark.parametrize(("origin", "posts"), [("fan/shop", True), ("stranger/shop", False)])
def test_workflow_run_finds_the_pull_request_of_the_fork_that_ran(job, github, origin, posts):
    github.pulls[0]["head"]["repo"]["full_name"] = "fan/shop"
    run = {"head_sha": job.head, "head_branch": "topic", "head_repository": {"full_name": origin}}
    job.name, job.event = "workflow_run", {"workflow_run": {**run, "pull_requests": []}}
    job.report({"cart.py": job.source()}, pull_request=1, repository=REPOSITORY)
    job.propose("--pull-request")
    assert github.writes() == (["pulls/create-review"] if posts else [])


def test_a_huge_proposal_is_cut_to_each_limit_and_the_patch_file_is_whole(job, github):
    long = "🙂" * 500
    task = {"targets": [long] * 9, "tests": [long] * 9, "verdict": "solved", "reason": long}
    tasks = [{**task, "evidence": ["@ " * 500] * 9}, {**task, "verdict": "partial"}] * 30
    job.report({"cart.py": job.source(v5="5" + f"\n# {long}" * 600)}, tasks=tasks)
    output = job.propose()
    assert len(github.comments[0]["body"].encode()) <= 65_536
    assert "git apply proposal.patch" in github.comments[0]["body"]
    assert len(job.summary.encode()) <= 2**20
    assert output.count("::warning") == 10
    assert max(len(line.split("::", 2)[-1]) for line in output.splitlines()) <= 4096
    assert job.after_patch_file() == job.fixed


@pytest.mark.parametrize("options", [(), ("--pull-request",)])
def test_undoing_the_pull_requests_own_change_is_never_one_click(job, github, options):
    job.fix(v5="old")
    job.propose(*options)
    assert github.writes() == ["issues/create-comment"]
    body = github.comments[0]["body"]
    assert "Either this pull request's change or the test is wrong" in body
    assert "--lats-update-tests" in body
    assert job.after_command_in(body) == job.fixed


def test_a_verified_gain_is_offered_and_says_what_still_fails(job, github):
    task = {"verdict": Verdict.PARTIAL, "unfinished": ("test_cart.py::test_tax",), "evidence": ()}
    job.report({"cart.py": job.source()}, task=task)
    job.propose()
    assert github.accept_suggestions() == job.fixed
    for fact in ("as part of the work", "**partial**", "Still failing: `test_cart.py::test_tax`"):
        assert fact in github.reviews[0]["body"]
