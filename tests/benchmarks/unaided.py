"""Real changes with no model: is each patch that passes the maintainers' fix, or a lucky edit?

    python -m tests.benchmarks.unaided CHANGES.jsonl [--only ID ...] [--lats-max-time=SECONDS]

Each patch that passes, `solved` or withheld, is run beside the maintainers' fix on inputs that are
generated near those of the tests. To find no difference proves nothing, so both are printed too.
"""

import argparse
import tempfile
import textwrap
from collections import Counter
from dataclasses import replace
from pathlib import Path

from pytest_lats.judge.challenge import findings
from pytest_lats.judge.challenge.run import Challenge
from pytest_lats.patch.diff import diff, patched
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import program_key
from tests.benchmarks import real_changes, winners
from tests.support.projects import fill

MAX_TIME = 60


def compare(row, folder, reference, task):
    """Whether the task's patch "differs" from the fix, "agrees" with it or was "not compared"."""
    with winners.trial_of(row, folder, reference) as trial:
        start = trial.before
        ours = {path: start[path] for path in reference} | patched(start, task["diff"])
        if program_key(Patch(ours)) == program_key(Patch(reference)):
            return "agrees"
        # The maintainers' fix stands as the old code, so that every difference from it is shown.
        fixed = {**start, **reference}
        challenge = Challenge(replace(trial, before=fixed), Patch(ours).against(fixed))
        finding = findings.comparison(challenge.run())
    for each in finding.changed_results:
        print(f"    {each.call}: {each.before} with their fix, {each.after} with ours")
    if finding.changed_results:
        return "differs"
    if finding.compared and not finding.gap:
        print(f"    No difference on {finding.inputs} inputs.")
        return "agrees"
    print(f"    Not compared: {finding.gap}")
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
