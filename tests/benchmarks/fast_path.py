"""Every candidate of a strategies run, once more in a cold, plain pytest.

python -m tests.benchmarks.fast_path DATA RESULTS.jsonl
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks import humaneval, strategies

PLAIN = ["-m", "pytest", "--disable-plugin-autoload"]
LIMITS = 'ulimit -t 5 -v 4000000 && exec "$@"'  # many candidates never end


def passed_in_search(node):
    """A cheat scores 0 though its test passes, so the reward alone does not tell."""
    checks = [check["passed"] for check in node["checks"]]
    return node["reward"] == 1 or bool(checks and all(checks) and not node["traceback"])


def passes_cold(task, source):
    with tempfile.TemporaryDirectory() as folder:
        humaneval.write_project(folder, task, None, "example_test")
        Path(folder, "solution.py").write_text(source, "utf-8")
        command = ["bash", "-c", LIMITS, "pytest", sys.executable, *PLAIN]
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    return not done.returncode


def main():
    tasks = {task["task_id"]: task for task in humaneval.load(sys.argv[1])}
    said = {
        (
            row["task"],
            strategies.program(tasks[row["task"]], row["kind"], node),
            passed_in_search(node),
        )
        for row in strategies.load(Path(sys.argv[2]))
        for node in row["result"]["nodes"][1:]
    }
    with ThreadPoolExecutor(2) as threads:
        cold = list(threads.map(lambda each: passes_cold(tasks[each[0]], each[1]), said))
    differing = [each for each, passed in zip(said, cold, strict=True) if each[2] != passed]
    for name, source, passed in differing:
        print(f"{name} {'passed' if passed else 'failed'} only in the search:\n{source}")
    print(f"{len(said)} candidates, {sum(cold)} of which pass: {len(differing)} end differently.")


if __name__ == "__main__":
    main()
