"""False alarms: what the judge says of the maintainers' own fixes. No model is used.

    python -m tests.benchmarks.winners CHANGES.jsonl [--only ID ...]

Each fix is judged as a large model's answer would be, before any INTENDED. Every objection and
warning is printed, since only a reader can tell a true one from a false one.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from pytest_lats.executors.command import Command
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.judge.decision import decide
from pytest_lats.judge.gather import gather
from pytest_lats.judge.trial import Trial
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Patch
from pytest_lats.settings import Settings
from pytest_lats.worker.outcomes import Status
from pytest_lats.worker.protocol import RunRequest, Selection
from tests.benchmarks import real_changes
from tests.support.projects import clean_environ

SECONDS = 900
MOST_PASSING = 50  # as in a task


@contextmanager
def trial_of(row, folder, reference):
    """The change's failing tests, and others in their files that run the files of the fix."""
    environ = clean_environ(**real_changes.environ(row, folder))
    sys_path = (environ["PYTHONPATH"], *map(os.path.abspath, sys.path))
    project = Project.read(Command(folder, folder, tuple(row["args"]), environ, sys_path))
    with LocalExecutor(project, Settings(workers=1)) as executor:
        start = executor.submit(RunRequest({}, Selection.USERS, SECONDS, 10)).result()
        failing = start.having(Status.FAILED)
        files = list(dict.fromkeys(test.partition("::")[0] for test in failing))
        traced = executor.submit(RunRequest(reference, files, SECONDS, coverage=True)).result()
        passing = [
            test
            for test in traced.having(Status.PASSED)
            if test not in failing and traced.outcomes[test].lines.keys() & reference.keys()
        ]
        spread = passing[:: len(passing) // MOST_PASSING + 1]
        yield Trial(executor, project, Budget(0, SECONDS), project.sources, failing, spread)


def judge(row):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, row["package"]).resolve()
        reference = real_changes.rebuild(row, folder)
        with trial_of(row, folder, reference) as trial:
            evidence = gather(trial, Patch(reference))
    decision, comparison = decide(evidence), evidence.comparison
    print(f"{row['id']}: {decision.verdict}, {comparison.inputs} inputs. {comparison.gap}")
    for remark in filter(None, [decision.reason, *evidence.warnings]):
        print(f"    {remark}")
    sys.stdout.flush()
    return Counter(
        objected=bool(decision.reason),
        warned=bool(evidence.warnings),
        challenged=bool(comparison.inputs),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes")
    parser.add_argument("--only", nargs="+", default=())
    given = parser.parse_args()
    rows = real_changes.rows(given.changes, given.only)
    counts = sum(map(judge, rows), Counter())
    keys = ("objected", "warned", "challenged")
    print(f"{len(rows)} fixes:", ", ".join(f"{counts[key]} {key}" for key in keys))


if __name__ == "__main__":
    main()
