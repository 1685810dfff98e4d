"""The files in examples/ci."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

FOLDER = Path(__file__).parents[2] / "examples" / "ci"
WORKFLOWS = [FOLDER / "fix.yml", FOLDER / "fix-forks.yml"]


def load(path):
    return yaml.safe_load(path.read_text())


@pytest.mark.skipif(
    not shutil.which("actionlint") and not os.environ.get("CI"), reason="needs actionlint"
)
def test_the_workflows_pass_actionlint():
    done = subprocess.run(["actionlint", *WORKFLOWS], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_no_job_has_both_the_projects_code_and_a_write_token(path):
    workflow = load(path)
    assert workflow["permissions"] == {}
    for job in workflow["jobs"].values():
        checkouts = [step for step in job["steps"] if "checkout" in step.get("uses", "")]
        scripts = [step["run"] for step in job["steps"] if "run" in step]
        assert bool(checkouts) != ("write" in job["permissions"].values())
        assert all(step["with"]["persist-credentials"] is False for step in checkouts)
        assert not any("${{" in script for script in scripts)


def test_the_search_has_recent_history_and_can_confine_candidates():
    steps = load(WORKFLOWS[0])["jobs"]["search"]["steps"]
    assert steps[0]["with"]["fetch-depth"] >= 10
    scripts = "\n".join(step.get("run", "") for step in steps)
    assert "kernel.apparmor_restrict_unprivileged_userns=0" in scripts.partition("--lats-fill")[0]


def test_the_fork_workflow_follows_the_first_by_its_name():
    first, second = map(load, WORKFLOWS)
    assert second[True]["workflow_run"]["workflows"] == [first["name"]]  # YAML reads `on` as true


@pytest.mark.parametrize(
    ("path", "flag", "request_name"),
    [
        (WORKFLOWS[0], "", "pulls/create-review"),
        (WORKFLOWS[0], "yes", "pulls/create"),
        (WORKFLOWS[1], "", "pulls/create-review"),
    ],
)
def test_the_posting_step_runs_as_written(job, github, path, flag, request_name):
    steps = load(path)["jobs"]["propose"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("name") == "Propose the fix")
    job.fix(v5="5")
    (job.folder / "lats").mkdir()
    (job.folder / "report.json").rename(job.folder / "lats" / "report.json")
    job.propose(script=script, RUNNER_TEMP=str(job.folder), OPEN=flag)
    assert github.writes()[-1] == request_name
    assert job.applied(f"git apply ../{steps[-1]['with']['path']}") == job.fixed
