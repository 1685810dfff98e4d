"""Repair with no model: python -m tests.benchmarks.repair HUMANEVALPACK.jsonl

Each buggy solution goes through the real command, with the task's full tests as the project's
failing tests. So "tests pass" does not mean correct; "equals the reference" is the stricter figure.
With --examples the project has only the docstring's examples, and the full tests grade the result.
"""

import argparse
import ast
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks import humaneval

ARGUMENTS = ("--lats-model=none", "--lats-apply", "--lats-timeout=2")


def repair(task, tests, more):
    with tempfile.TemporaryDirectory() as folder:
        humaneval.write_project(folder, task, task["buggy_solution"], tests)
        started = time.monotonic()
        report = humaneval.run_fill(folder, *ARGUMENTS, *more)
        seconds = time.monotonic() - started
        source = Path(folder, "solution.py").read_text("utf-8")
        verdicts = [each["verdict"] for each in report["tasks"]]
        solved = "solved" in verdicts
        passes = solved and plain_pytest_passes(folder)
    right = solved and humaneval.passes_hidden(task, source)
    reference = task["prompt"] + task["canonical_solution"]
    return {
        "number": humaneval.number(task),
        "verdict": ",".join(verdicts) or "none",
        "passes": passes,
        "reference": ast.dump(ast.parse(source)) == ast.dump(ast.parse(reference)),
        "contradicted": solved and not passes,
        "right": right,
        "wrong": solved and not right,
        "seconds": round(seconds, 1),
        "reason": "" if solved else " ".join(each["reason"] for each in report["tasks"]),
    }


def plain_pytest_passes(folder):
    command = [sys.executable, "-m", "pytest", "-p", "no:lats"]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, timeout=60).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def show(name, rows):
    keys = ("passes", "right", "wrong", "reference", "contradicted")
    counts = {key: sum(row[key] for row in rows) for key in keys}
    shares = ", ".join(f"{key} {count} ({count / len(rows):.0%})" for key, count in counts.items())
    median = statistics.median(row["seconds"] for row in rows)
    print(f"{name}: {len(rows)} bugs, {shares}, median {median:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", type=int, nargs="+", help="task numbers")
    parser.add_argument("--examples", action="store_true")
    options, more = parser.parse_known_args()
    rows, tests = [], "example_test" if options.examples else "test"
    for task in humaneval.load(options.data):
        if "assert" not in task[tests]:
            continue
        if not options.only or humaneval.number(task) in options.only:
            rows.append(repair(task, tests, more))
            print(*(f"{key}={value}" for key, value in rows[-1].items()), flush=True)
    halves = {
        "seen while the edits were written": [row for row in rows if row["number"] % 4 == 0],
        "held out": [row for row in rows if row["number"] % 4],
        "all": rows,
    }
    for name, half in halves.items():
        if half:
            show(name, half)


if __name__ == "__main__":
    main()
