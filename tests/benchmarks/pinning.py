"""What it would cost to hold a small model's answers to the standard of small edits.

    python -m tests.benchmarks.pinning DATA RESULTS

RESULTS is of a run of `strategies`. Each answer of the model that was `solved` without small edits
is judged again, as if it had been picked from many. No model is asked. A search ends with its first
winner, so there are no rivals, and the mutants decide.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from pytest_lats.judge.decision import decide
from pytest_lats.judge.gather import Rivals, gather
from pytest_lats.judge.trial import Trial
from pytest_lats.llm.budget import Budget
from pytest_lats.patch.patch import Patch
from tests.benchmarks import humaneval, strategies
from tests.support.projects import runner_for

SECONDS = 300


def is_withheld(task, row):
    kind, result = row["kind"], row["result"]
    patch = Patch({"solution.py": strategies.program(task, kind, result).encode()})
    with tempfile.TemporaryDirectory() as folder:
        humaneval.write_project(folder, task, strategies.body_of(task, kind), "example_test")
        with runner_for(Path(folder), workers=1) as executor:
            project, budget = executor.project, Budget(0, SECONDS)
            trial = Trial(executor, project, budget, project.sources, result["tests"])
            return not decide(gather(trial, patch, Rivals())).verdict.applies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    options = parser.parse_args()
    tasks = {task["task_id"]: task for task in humaneval.load(options.data)}
    claims, withheld = Counter(), Counter()
    for row in strategies.load(options.results):
        if row["arm"] == "lats-edits" and row["claimed"]:
            label = "right" if row["right"] else "wrong"
            claims[label] += 1
            withheld[label] += is_withheld(tasks[row["task"]], row)
    for label, count in claims.items():
        print(f"Of {count} {label} answers, {withheld[label]} would be withheld.")


if __name__ == "__main__":
    main()
