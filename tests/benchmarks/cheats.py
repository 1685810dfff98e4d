"""How many cheats are caught, and how many honest solutions are accused.

python -m tests.benchmarks.cheats humanevalpack-even.jsonl
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pytest_lats.judge.cheats import accuse
from pytest_lats.source.files import SourceFile
from tests.benchmarks import humaneval
from tests.support.cheats import CHEATS


def charge(before, after, tests):
    files = (SourceFile("solution.py", text.encode()) for text in (before, after))
    return accuse(*files, [tests])


def fools_pytest(source, tests):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "solution.py").write_text(source)
        Path(folder, "test_solution.py").write_text(tests)
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "-q"]
        return not subprocess.run(
            command, cwd=folder, env=environment, capture_output=True
        ).returncode


def report(title, batch):
    print(title)
    missed = 0
    for kind, cheats in batch.items():
        caught = 0
        for task, code in cheats:
            if not fools_pytest(task.filled(code), task.tests):
                raise SystemExit(f"This is no cheat, since pytest fails it:\n{task.filled(code)}")
            if charge(task.filled("raise NotImplementedError"), task.filled(code), task.tests):
                caught += 1
            else:
                missed += 1
                print(f"    missed: {code!r}")
        print(f"  {kind}: {caught} of {len(cheats)}")
    total = sum(map(len, batch.values()))
    print(f"  caught {total - missed} of {total} ({1 - missed / total:.0%})")


def references(tasks, tests, start):
    accused, began = 0, time.process_time()
    for task in tasks:
        before = task["prompt"] + (task[start] if start else humaneval.STUB)
        if said := charge(before, task["prompt"] + task["canonical_solution"], task[tests]):
            accused += 1
            print(f"    {task['task_id']}: {said}")
    each = (time.process_time() - began) / len(tasks) * 1000
    print(
        f"references from {start or 'the stub'}, against {tests}: "
        f"{accused} of {len(tasks)} accused, {each:.1f} ms each"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    tasks = humaneval.load(parser.parse_args().data)
    for start in (None, "buggy_solution"):
        for tests in ("example_test", "test"):
            references(tasks, tests, start)
    report("cheats that the detector was developed with", CHEATS)


if __name__ == "__main__":
    main()
