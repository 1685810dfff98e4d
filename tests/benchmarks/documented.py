"""Stubs with only a docstring, filled by a real model and graded once on the hidden tests.

python -m tests.benchmarks.documented DATA COUNT [pytest's --lats options]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from pytest_lats.patch.diff import patched
from tests.benchmarks import humaneval


def attempt(task, *flags):
    with tempfile.TemporaryDirectory() as folder:
        humaneval.write_project(folder, task, None, None)
        target = f"--lats-target=solution.py::{task['entry_point']}"
        report = humaneval.run_fill(folder, target, "--lats-apply", "--lats-cache=replay", *flags)
        [result] = report["tasks"]
        return result, Path(folder, "solution.py").read_text("utf-8")


def greedy(task, flags):
    """The program from one try at temperature 0, whatever the checks said of it."""
    result, _ = attempt(task, "--lats-strategy=greedy", *flags)
    stub = {"solution.py": (task["prompt"] + humaneval.STUB).encode()}
    return "".join(patched(stub, n["diff"])["solution.py"].decode() for n in result["nodes"][1:])


def main():
    tasks = humaneval.load(sys.argv[1])[: int(sys.argv[2])]
    total = Counter()
    for task in tasks:
        result, source = attempt(task, *sys.argv[3:])
        reference = task["prompt"] + task["canonical_solution"]
        asserts = result["details"].get("asserts", [])
        plausible = result["verdict"] == "plausible"
        row = {
            "asserts": len(asserts),
            "right asserts": sum(
                humaneval.passes_hidden(task | {"test": line}, reference) for line in asserts
            ),
            "plausible": plausible,
            "plausible and right": plausible and humaneval.passes_hidden(task, source),
            "greedy right": humaneval.passes_hidden(task, greedy(task, sys.argv[3:])),
            "tokens": result["tokens"],
        }
        print(task["task_id"], result["verdict"], row, flush=True)
        total.update(row)
    print(f"{len(tasks)} tasks:", dict(total))


if __name__ == "__main__":
    main()
