"""How well the judge tells right small edits from lucky ones. No model is used.

Each reference is judged as a stub's body, and as a small edit of the buggy solution under the full
tests. Then each buggy solution is repaired against its docstring's examples alone, and the edits
that pass are graded on the full tests.

python -m tests.benchmarks.winners humanevalpack-even.jsonl [--remainder 0]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from pytest_lats.compat import no_warnings
from pytest_lats.judge.challenge.run import challenge, ranking
from pytest_lats.judge.removals import removed_behaviour
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.proposers.small_edits.edits import small_edits
from pytest_lats.worker.alarm import Timeout, cpu_limit
from tests.benchmarks import humaneval
from tests.support.projects import runner_for, write

MOST_WINNERS = 6


def passes(source, tests, seconds):
    try:
        with cpu_limit(seconds), no_warnings():
            exec(f"{source}\n\n{tests}", {})
    except (Exception, Timeout):
        return False
    return True


def winners(task):
    buggy = SourceFile("solution.py", (task["prompt"] + task["buggy_solution"]).encode())
    if passes(buggy.text, task["example_test"], 0.1):
        return []
    found = []
    for edit in small_edits(buggy, task["entry_point"]):
        text = edit.apply(buggy).text
        if passes(text, task["example_test"], 0.02):
            found.append(text)
        if len(found) == MOST_WINNERS:
            break
    return found


def judged(executor, task, body, tests, sources):
    """For each source its finding, and why it would be withheld as a small edit."""
    with tempfile.TemporaryDirectory() as folder:
        humaneval.write_project(folder, task, body, tests)
        before = {path.name: path.read_bytes() for path in Path(folder).glob("*.py")}
    patches = [Patch({"solution.py": source.encode()}) for source in sources]
    findings = challenge(
        executor,
        executor.project,
        accepted=before,
        before=before,
        patches=patches,
        witnesses=[],
        failing=[f"test_solution.py::test_{task['entry_point']}"],
        passing=[],
        is_repair=body is not None,
        strict=range(len(patches)),
        seconds=120,
    )
    reasons = []
    for patch, finding in zip(patches, findings, strict=True):
        removed = (r.sentence for r in removed_behaviour(before, patch) if not r.has_reason)
        reasons.append(finding.harm or next(removed, ""))
    return findings, reasons


def measure(executor, task):
    counts, buggy = Counter(), task["buggy_solution"]
    reference = [task["prompt"] + task["canonical_solution"]]
    _, [reason] = judged(executor, task, buggy, "test", reference)
    counts["references as a repair", "withheld" if reason else "kept"] += 1
    if reason:
        print(f"{task['task_id']}, the reference as a repair: {reason}", flush=True)
    if "assert" not in task["example_test"]:
        return counts

    [found], _ = judged(executor, task, None, "example_test", reference)
    ending = "doubted" if found.doubt else "not doubted" if found.inputs else "not challenged"
    counts["references for a stub", ending] += 1
    if ending != "not doubted":
        print(f"{task['task_id']}, the reference: {found.doubt or found.note}", flush=True)

    if sources := winners(task):
        findings, reasons = judged(executor, task, buggy, "example_test", sources)
        grades = ["right" if passes(source, task["test"], 2) else "wrong" for source in sources]
        chosen = next((at for at in ranking(findings) if not reasons[at]), None)
        counts["first passing edit", grades[0]] += 1
        counts["chosen edit", "none" if chosen is None else grades[chosen]] += 1
        if chosen is not None and findings[chosen].rival:
            counts["chosen edit with a rival", grades[chosen]] += 1
        for grade, reason in zip(grades, reasons, strict=True):
            counts[f"{grade} edits", "withheld" if reason else "kept"] += 1
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--remainder", type=int, help="only tasks whose number leaves this, by 4")
    options = parser.parse_args()
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        write(folder, {"pytest.ini": "[pytest]\npythonpath = .\n", "solution.py": ""})
        with runner_for(folder, workers=1, max_time=10**5) as executor:
            for task in humaneval.load(options.data):
                if options.remainder in (None, humaneval.number(task) % 4):
                    counts += measure(executor, task)
    for title in dict.fromkeys(title for title, _ in counts):
        parts = (f"{count} {name}" for (own, name), count in counts.items() if own == title)
        print(f"{title}: {', '.join(parts)}")


if __name__ == "__main__":
    main()
