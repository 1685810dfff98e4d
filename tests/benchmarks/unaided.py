"""Real changes with no model: is each patch that passes the maintainers' fix, or a lucky edit?

    python -m tests.benchmarks.unaided CHANGES.jsonl [--only ID ...] [--lats-max-time=SECONDS]

Each patch that passes, `solved` or withheld, is run beside the maintainers' fix on inputs that are
generated near those of the tests. To find no difference proves nothing, so both are printed too.
"""

import argparse
import os
import sys
import tempfile
import textwrap
from collections import Counter
from pathlib import Path

from pytest_lats.executors.command import Command
from pytest_lats.executors.local import LocalExecutor
from pytest_lats.executors.project import Project
from pytest_lats.judge.challenge.run import challenge
from pytest_lats.patch.diff import diff, patched
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import program_key
from pytest_lats.settings import Settings
from pytest_lats.worker.outcomes import Status
from pytest_lats.worker.protocol import Selection
from tests.benchmarks import real_changes
from tests.support import executors
from tests.support.projects import clean_environ, fill

MAX_TIME = 60
COMPARISON_SECONDS = 60


def compare(row, folder, reference, task):
    """Whether the task's patch "differs" from the fix, "agrees" with it or was "not compared"."""
    environ = clean_environ(**real_changes.environ(row, folder))
    sys_path = (environ["PYTHONPATH"], *map(os.path.abspath, sys.path))
    project = Project.read(Command(folder, folder, tuple(row["args"]), environ, sys_path))
    fixed = {**project.sources, **reference}
    ours = {path: project.sources[path] for path in reference} | patched(
        project.sources, task["diff"]
    )
    if program_key(Patch(ours)) == program_key(Patch(reference)):
        return "agrees"
    with LocalExecutor(project, Settings(workers=1)) as executor:
        passing = executors.run(executor, ours, Selection.USERS).having(Status.PASSED)
        # The maintainers' fix stands as the old code, so that every difference from it is shown.
        [finding] = challenge(
            executor,
            project,
            accepted=reference,
            before=fixed,
            patches=[Patch(ours).against(fixed)],
            witnesses=[],
            failing=task["tests"],
            passing=[test for test in passing if test not in task["tests"]],
            is_repair=True,
            seconds=COMPARISON_SECONDS,
        )
    for each in finding.changed_results:
        print(f"    {each.call}: {each.before} with their fix, {each.after} with ours")
    if finding.changed_results:
        return "differs"
    if finding.reached_change:
        print(f"    No difference on {finding.inputs} inputs.")
        return "agrees"
    print(f"    Not compared: {finding.note}")
    return "not compared"


def attempt(row, flags):
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, row["package"]).resolve()
        reference = real_changes.rebuild(row, folder)
        options = [f"--lats-max-time={MAX_TIME}", *flags, *row["args"]]
        done = fill(folder, None, *options, **real_changes.environ(row, folder))
        print(f"{row['id']}: {done.verdicts}", flush=True)
        for task in done.report["tasks"]:
            is_solved = task["verdict"] == "solved"
            if task["diff"] and (is_solved or task["verdict"] == "suspect" or task["reward"] == 1):
                remarks = [task["reason"], *task["warnings"], task["diff"]]
                print(textwrap.indent("\n".join(remarks), "    "))
                label = "solved" if is_solved else "withheld"
                result = compare(row, folder, reference, task)
                print(f"    => {label}, {result}", flush=True)
                counts[f"{label}, {result}"] += 1
        if counts:
            before = {path: (folder / path).read_bytes() for path in reference}
            print(textwrap.indent(f"The maintainers' fix:\n{diff(before, reference)}", "    "))
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes")
    parser.add_argument("--only", nargs="+", default=())
    given, flags = parser.parse_known_args()
    rows = real_changes.rows(given.changes, given.only)
    counts = sum((attempt(row, flags) for row in rows), Counter())
    print(f"Patches that pass, for {len(rows)} changes, beside the maintainers' fix:")
    for label in ("solved", "withheld"):
        results = ("agrees", "differs", "not compared")
        print(f"  {label}:", ", ".join(f"{counts[f'{label}, {each}']} {each}" for each in results))


if __name__ == "__main__":
    main()
