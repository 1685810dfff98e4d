"""How well the challenge chooses among small edits that pass weak tests. No model is used.

Each buggy solution is repaired against its docstring's examples, and graded on the hidden tests.

python -m tests.benchmarks.winners humanevalpack-even.jsonl [--remainder 0]
"""

import argparse
import json
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path

from pytest_lats.judge.challenge.run import challenge, ranking
from pytest_lats.patch.files import SourceFile
from pytest_lats.proposers.small_edits.edits import small_edits
from pytest_lats.worker.alarm import Timeout, cpu_limit
from tests.benchmarks import humaneval
from tests.support.projects import runner_for

MOST_WINNERS = 12


def passes(source, tests, seconds):
    try:
        with cpu_limit(seconds), warnings.catch_warnings(action="ignore"):
            exec(f"{source}\n\n{tests}", {})
    except (Exception, Timeout):
        return False
    return True


def winners(task):
    buggy = SourceFile("solution.py", (task["prompt"] + task["buggy_solution"]).encode())
    if passes(buggy.text, task["example_test"], 0.1):
        return []
    edited = (edit.apply(buggy).text for edit in small_edits(buggy, task["entry_point"]))
    return [text for text in edited if passes(text, task["example_test"], 0.02)][:MOST_WINNERS]


def challenged(task, body, sources):
    with tempfile.TemporaryDirectory() as folder:
        humaneval.write_project(folder, task, body, "example_test")
        with runner_for(folder, workers=1) as runner:
            return challenge(
                runner,
                f"solution.py::{task['entry_point']}",
                ["test_solution.py"],
                [{"solution.py": source.encode()} for source in sources],
                original=body is not None,
                seconds=60,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--remainder", type=int, help="only tasks whose number leaves this, by 4")
    parser.add_argument("--rows", type=Path, help="a file for every finding, as JSON")
    options = parser.parse_args()
    references, first, chosen, rows = [], [], [], []
    for task in humaneval.load(options.data):
        if "assert" not in task["example_test"]:
            continue
        if options.remainder not in (None, humaneval.number(task) % 4):
            continue
        [found] = challenged(task, None, [task["prompt"] + task["canonical_solution"]])
        references.append(found)
        if found.doubt or found.note:
            print(f"{task['task_id']}, the reference: {found.doubt or found.note}")
        if sources := winners(task):
            findings = challenged(task, task["buggy_solution"], sources)
            right = [passes(source, task["test"], 2) for source in sources]
            best = ranking(findings)[0]
            first.append(right[0])
            chosen.append((right[best], findings[best].doubt is not None))
            rows.append((task["task_id"], sources, right, [asdict(each) for each in findings]))
    if options.rows:
        options.rows.write_text(json.dumps(rows))
    kept = [right for right, doubted in chosen if not doubted]
    tried = [found for found in references if found.inputs]
    doubts = sum(bool(found.doubt) for found in tried)
    print(f"references: {len(tried)} of {len(references)} challenged, {doubts} doubted")
    print(f"first passing edit: {sum(first)} right, {first.count(False)} wrong")
    print(f"best ranked: {sum(r for r, _ in chosen)} right, {sum(not r for r, _ in chosen)} wrong")
    print(f"best ranked and not doubted: {sum(kept)} right, {kept.count(False)} wrong")


if __name__ == "__main__":
    main()
