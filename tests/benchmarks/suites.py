"""Do generated suites catch bugs that they never saw?

    python -m tests.benchmarks.suites HUMANEVALPACK.jsonl FOLDER

A suite is made for each task's reference solution by the real command, with no model. It is then
run once on the reference and once on the task's buggy solution, which the generator never sees.
FOLDER keeps the suites and the scores, so a run that was stopped goes on where it was.
"""

import argparse
import ast
import json
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

from pytest_lats.tasks.examples import examples
from tests.support.projects import clean_environ

MEMORY = 2 << 30  # several of the tasks allocate without end on some inputs
HANG = 4  # processor seconds: several times what pytest and any of these suites take
# Other plugins that are installed would cost each of the many runs more than its own work.
PLUGIN_ONLY = ("--disable-plugin-autoload", "-p", "lats")


def parser(description):
    found = argparse.ArgumentParser(description=description)
    found.add_argument("data", type=Path, help="HumanEvalPack's Python tasks, as JSON lines")
    found.add_argument("folder", type=Path, help="where suites and scores are kept")
    found.add_argument("--seconds", type=int, default=20)
    found.add_argument("--every", type=int, default=1, help="only task numbers divisible by this")
    return found


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


def set_limits():
    limit_memory()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (HANG, HANG))


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def outcome(suite, program):
    """What pytest says of `suite` when `program` is the module under test."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "subject.py").write_text(program, "utf-8")
        Path(scratch, "test_subject.py").write_text(suite, "utf-8")
        command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
        run = subprocess.run(command, cwd=scratch, capture_output=True, preexec_fn=set_limits)
    if run.returncode in (-signal.SIGXCPU, -signal.SIGKILL):
        return "hangs"
    return {0: "passes", 1: "fails"}.get(run.returncode, "does not run")


def size(suite):
    """A row of a parametrised table counts as a test, and so does each assert that it runs."""
    tests = asserts = 0
    for node in ast.walk(ast.parse(suite)):
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            tables = [d for d in node.decorator_list if "parametrize" in ast.unparse(d)]
            rows = len(tables[0].args[1].elts) if tables else 1
            tests += rows
            asserts += rows * sum(isinstance(n, ast.Assert | ast.With) for n in ast.walk(node))
    lines = sum(bool(line.strip()) for line in suite.split("\n"))
    return {"tests": tests, "asserts": asserts, "lines": lines, "characters": len(suite)}


def grade(task, suite):
    if not suite:
        return {"reference": "no suite", "buggy": "no suite"}
    return {
        "reference": outcome(suite, task["prompt"] + task["canonical_solution"]),
        "buggy": outcome(suite, task["prompt"] + task["buggy_solution"]),
        **size(suite),
    }


def has_hints_or_examples(task):
    tree = ast.parse(task["prompt"] + task["canonical_solution"])
    function = next(n for n in tree.body if getattr(n, "name", "") == task["entry_point"])
    return bool(
        "assert" in task["example_test"]
        or any(argument.annotation for argument in function.args.args)
        or examples(ast.get_docstring(function) or "", function.name)
    )


def measure(options, generate):
    """`generate(task, folder)` writes a suite for folder/subject.py and returns its text."""
    rows = []
    for line in options.data.read_text("utf-8").splitlines():
        task = json.loads(line)
        number = int(task["task_id"].split("/")[1])
        if number % options.every:
            continue
        folder = options.folder.resolve() / str(number)
        made, score = folder / "made.json", folder / "score.json"
        if not made.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory() as scratch:
                reference = task["prompt"] + task["canonical_solution"]
                Path(scratch, "subject.py").write_text(reference, "utf-8")
                start, cpu = time.monotonic(), cpu_of_children()
                suite = generate(task, Path(scratch))
                spent = {"seconds": time.monotonic() - start, "cpu": cpu_of_children() - cpu}
            (folder / "test_subject.py").write_text(suite, "utf-8")
            made.write_text(json.dumps(spent))
        if not score.exists():
            suite = (folder / "test_subject.py").read_text("utf-8")
            score.write_text(json.dumps(grade(task, suite)))
        row = {"task": number, **json.loads(made.read_text()), **json.loads(score.read_text())}
        print(json.dumps(row), flush=True)
        rows.append({**row, "eligible": has_hints_or_examples(task)})
    summarise("all tasks", rows)
    summarise("tasks with hints or examples", [row for row in rows if row["eligible"]])


def summarise(title, rows):
    good = [row for row in rows if row["reference"] == "passes"]
    caught = [row for row in good if row["buggy"] in ("fails", "hangs")]
    hangs = sum(row["buggy"] == "hangs" for row in caught)
    print(f"\n{title}: {len(rows)}")
    print(f"  pass on the reference: {len(good)} ({len(good) / len(rows):.1%})")
    print(f"  and catch the bug: {len(caught)} ({len(caught) / len(rows):.1%}), {hangs} by a hang")
    print(f"  missed: {[row['task'] for row in rows if row not in caught]}")
    for key in ("tests", "asserts", "lines", "characters", "seconds", "cpu"):
        if values := [row[key] for row in rows if key in row]:
            figures = f"median {median(values):.1f}, mean {mean(values):.1f}, max {max(values):.1f}"
            print(f"  {key}: {figures}")


def main():
    options = parser(__doc__).parse_args()

    def generate(task, folder):
        command = [
            *(sys.executable, "-m", "pytest", *PLUGIN_ONLY, "--lats-apply", "--lats-model=none"),
            f"--lats-suite=subject.py::{task['entry_point']}",
            f"--lats-max-time={options.seconds}",
        ]
        subprocess.run(command, cwd=folder, env=clean_environ(), capture_output=True)
        return "".join(path.read_text("utf-8") for path in folder.rglob("test_subject.py"))

    measure(options, generate)


if __name__ == "__main__":
    main()
