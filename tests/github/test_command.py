"""What `pytest-lats propose` leaves in the job: its log, summary, patch file and exit status."""

import re
from dataclasses import asdict
from importlib.metadata import version

import pytest

from pytest_lats.result import ChangedResult
from tests.report.results import LATE, SUITE
from tests.support.github import blocks, outside_code

HOSTILE = (
    "x` ``` ````\n```\n@octocat @octo/team #12 GH-12 www.example.invalid <img src=x> ![a](b) "
    "&#64;octocat</details>\r::error::hacked\n  ::add-mask::a\u2028::stop-commands::z ##[error]a "
    "\x1b[2J\ud800%0A"
)


def commands(output):
    """What the Actions runner would obey."""
    assert "##[" not in output
    return re.findall(r"(?m)^\s*::([\w-]+)", output.replace("\r", "\n"))


@pytest.mark.parametrize("token", ["read-only", "", None])
def test_without_a_token_that_writes_the_summary_and_patch_are_the_result(job, github, token):
    github.writable = set()
    job.fix(v5="5")
    output = job.propose(**({} if token else {"GITHUB_TOKEN": token}))
    assert job.after_command_in(job.summary) == job.after_patch_file() == job.fixed
    assert "Nothing was posted" in job.summary
    assert "::notice title=pytest-lats,file=cart.py,line=5,endLine=5::" in output
    assert bool(github.requests) == bool(token)


@pytest.mark.parametrize(
    ("options", "values", "shown"),
    [
        ([], {"v5": "5"}, "```suggestion\nv5 = 5\n```"),
        ([], {"v18": "0"}, "issues/1/comments"),
        (["--pull-request"], {"v5": "5"}, '"base": "topic"'),
    ],
)
def test_a_dry_run_prints_what_it_would_post(job, github, options, values, shown):
    job.fix(**values)
    output = job.propose("--dry-run", *options)
    assert shown in output
    assert "Fix 2 failing tests" in output
    assert github.writes() == []


def test_outside_actions_it_prints_the_proposal_and_calls_no_server(job, github):
    job.fix(v5="5")
    unset = dict.fromkeys(["GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_EVENT_PATH"])
    output = job.propose("--patch", "out/fix.patch", **unset)
    assert job.after_command_in(output) == job.applied("git apply ../out/fix.patch") == job.fixed
    assert commands(output) == github.requests == []


def test_the_least_report_of_the_contract_is_enough(job, github):
    task = {"targets": ["other.py::f"], "tests": ["t"], "verdict": "solved", "reason": "Passes."}
    diff = "--- a/other.py\n+++ b/other.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n"
    job.write({"version": 1, "model": "m", "tasks": [task], "diff": diff, "later": {"a": 1}})
    job.propose()
    assert job.after_command_in(github.comments[0]["body"])["other.py"] == b"x = 2\n"


def test_what_went_unchecked_is_told_to_the_reviewer(job):
    job.report({}, notes=["Some tests were not run, @someone."])
    job.propose()
    assert "Some tests were not run, `@someone`." in job.summary


def test_no_file_that_the_report_names_is_read(job, github):
    (job.folder / "private.patch").write_text("private words")
    job.report({}, patch="private.patch")
    assert "private words" not in job.propose() + job.summary
    assert "holds no diff" in job.summary


def test_a_link_in_the_patch_files_place_is_not_followed(job):
    (job.folder / "keep").write_text("mine")
    (job.folder / "proposal.patch").symlink_to("keep")
    job.fix(v5="5")
    job.propose(GITHUB_TOKEN=None)
    assert (job.folder / "keep").read_text() == "mine"


@pytest.mark.parametrize("line", ["v5", "v18"], ids=["suggestion", "comment"])
def test_hostile_text_stays_text_everywhere(job, github, line):
    code = '"""\n```\n````\n@octocat <img src=x>\n::error::hacked\n##[error]a\nPATCH\n$(exit)\n"""'
    task = {"targets": [HOSTILE], "tests": [HOSTILE], "reason": HOSTILE, "evidence": [HOSTILE]}
    task["changed_results"] = [dict.fromkeys(["call", "before", "after"], HOSTILE)]
    task["suggested_tests"] = [HOSTILE]
    tasks = [{**task, "verdict": verdict} for verdict in ("solved", "suspect")]
    after = {"cart.py": job.source(**{"v5": "bug", "v30": "bug", line: code})}
    job.report(after, tasks=tasks, model=HOSTILE, error=HOSTILE, notes=[HOSTILE])
    for options in (["--dry-run"], []):
        output = job.propose(*options)
        assert commands(output) == ["notice", "warning"]
        assert "\x1b" not in output
    posted = [item["body"] for item in github.comments + github.reviews + github.inline]
    for text in (*posted, job.summary):
        assert "@octocat" in text
        assert not re.search(r"@|#1|GH-|www|<img|</det|src|hacked", outside_code(text))
    files = github.accept_suggestions() if line == "v5" else job.after_command_in(posted[0])
    assert files == job.fixed


def test_a_secret_in_the_report_is_neither_posted_nor_committed(job, github):
    key = "sk-9fJ2kLq8ZxT4vB7n"
    job.report({"cart.py": job.source(v5=repr(key))}, task={"reason": f"assert '{key}' == ''"})
    output = job.propose("--pull-request", API_KEY=key)
    assert github.writes() == ["issues/create-comment"]
    assert key[3:] not in output + job.summary + github.comments[0]["body"]
    assert "git apply <<" not in blocks(github.comments[0]["body"], "diff")[0]


def test_a_refused_report_is_an_error_in_the_summary_and_posts_nothing(job, github):
    job.report({"../##[error]x.py": b"x\n"})
    output = job.propose(status=1)
    assert commands(output) == ["error"]
    assert "outside the repository" in job.summary
    assert github.requests == []
    assert not (job.folder / "proposal.patch").exists()


def test_a_bad_token_fails_the_step_and_keeps_the_summary_and_patch(job, github):
    job.fix(v5="5")
    output = job.propose(status=1, GITHUB_TOKEN="expired-Hy6Tg4Rf2")
    assert "401" in output
    assert "check GITHUB_TOKEN" in output
    assert job.after_command_in(job.summary) == job.after_patch_file() == job.fixed


@pytest.mark.parametrize(
    ("options", "variables", "named"),
    [
        (["--patch", "report.json"], {}, "--patch must end"),
        ([], {"GITHUB_API_URL": "127.0.0.1/api"}, "GITHUB_API_URL must be"),
        ([], {"GITHUB_TOKEN": "two\nlines"}, "GITHUB_TOKEN holds"),
    ],
)
def test_a_bad_setting_is_named(job, github, options, variables, named):
    job.fix(v5="5")
    assert named in job.propose(*options, status=4, **variables)
    assert github.requests == []
    assert (job.folder / "report.json").exists()


def test_a_fix_across_files_is_posted_with_its_warnings_results_and_every_note(job, github):
    after = {
        "cart.py": job.source(),
        "other.py": b"x = 2\n",
        "new/__init__.py": b"",
        "new/m.py": b"y\n",
    }
    warning = "It drops `if not token` for @someone."
    task = {"warnings": [warning], "changed_results": [ChangedResult("f(3)", "7", "raises E")]}
    notes = [f"Remark {n}: {'long ' * 150}end" for n in range(7)]
    job.report(after, task=task, notes=notes)
    assert f"::warning title=pytest-lats::cart.py::total: {warning}" in job.propose()
    body = github.comments[0]["body"]
    assert job.after_command_in(body) == job.fixed
    assert "**Warning:** It drops `if not token` for `@someone`." in body
    assert "`f(3)`: before `7`, after `raises E`" in body
    assert all(note in body for note in notes)


def test_a_fix_that_needs_another_kind_of_file_is_refused_whole_and_says_so(job, github):
    (job.folder / "proposal.patch").write_text("from an earlier run")
    job.report({"cart.py": job.source(), "page.html": b"<p>\n"}, notes=["One test is flaky."])
    output = job.propose(status=1)
    for text in (output, job.summary):
        assert "changes 'page.html'. The bot proposes only Python files" in text
    assert "One test is flaky." in job.summary
    assert github.requests == []
    assert not (job.folder / "proposal.patch").exists()


def test_a_patch_of_the_user_s_own_is_not_overwritten(job):
    (job.folder / "mine.patch").write_text("From 1234\n")
    job.fix(v5="5")
    assert "already exists" in job.propose("--patch", "mine.patch", status=4)
    assert (job.folder / "mine.patch").read_text() == "From 1234\n"


def test_suites_share_a_table_and_what_does_not_fit_is_counted(job):
    tasks = [asdict(task) for task in (SUITE, SUITE, LATE)]
    job.report({"test_cart.py": b"x\n"}, tasks=tasks, notes=["word " * 150] * 30)
    job.propose(GITHUB_TOKEN=None)
    assert job.summary.count("| `shop/cart.py` | solved | 12 | 25% -> 99% |") == 2
    assert "**Not reached:** `m.py::late`. The run reached the time cap" in job.summary
    assert f"The report has {30 - job.summary.count('Note: ')} more notes." in job.summary


def test_the_command_says_its_version(job):
    assert job.propose(script="pytest-lats --version") == f"pytest-lats {version('pytest-lats')}\n"
