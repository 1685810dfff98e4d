"""HumanEvalPack's Python tasks as small pytest projects, for the other benchmarks.

The data is by Muennighoff et al. (OctoPack), built on HumanEval by Chen et al., under the MIT
licence. It is a file of JSON lines, which each benchmark takes as an argument.
"""

import ast
import json
import subprocess
import sys
import tempfile
from pathlib import Path

STUB = "    raise NotImplementedError\n"
HIDDEN_SECONDS = 10
LIMITS = f"""\
import resource, runpy
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, ({HIDDEN_SECONDS}, {HIDDEN_SECONDS}))
runpy.run_path("graded.py")
open("finished", "w").close()
"""


def load(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines() if line]


def number(task):
    return int(task["task_id"].rpartition("/")[2])


def write_project(folder, task, body, tests):
    """Write solution.py and its test.

    ``body`` is the function's body, or None for a stub. ``tests`` is "example_test", "test" or
    None. A task with no example asserts gets no test file.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pyproject.toml").write_text('[tool.pytest]\npythonpath = ["."]\n')
    (folder / "solution.py").write_text(task["prompt"] + (STUB if body is None else body), "utf-8")
    if tests and task[tests].strip():
        (folder / "test_solution.py").write_text(_as_test(task, task[tests]), "utf-8")


def _as_test(task, text):
    """The data's ``check(function)`` names its parameter after the function that it checks."""
    check = ast.parse(text).body[0]
    check.name, check.args.args = f"test_{task['entry_point']}", []
    used = {node.id for node in ast.walk(check) if isinstance(node, ast.Name)}
    prompt = ast.parse(task["prompt"] + STUB)
    defined = {node.name for node in prompt.body if isinstance(node, ast.FunctionDef)}
    names = ", ".join(sorted(used & defined))
    return f"from solution import {names}\n\n\n{ast.unparse(check)}\n"


def passes_hidden(task, source):
    """Whether ``source``, the whole of solution.py, passes the task's full tests."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graded.py").write_text(f"{source}\n\n{task['test']}\n", "utf-8")
        try:
            subprocess.run(
                [sys.executable, "-I", "-c", LIMITS],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=HIDDEN_SECONDS * 6,  # the CPU limit comes first unless the code sleeps
            )
        except subprocess.TimeoutExpired:
            return False
        # An exit status of 0 is not enough: the code may have called sys.exit().
        return Path(folder, "finished").exists()


def run_fill(folder, *args):
    """Run ``pytest --lats-fill`` in ``folder`` and return its JSON report."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "--lats-fill", f"--lats-report={report}", *args],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if not report.exists():
            raise RuntimeError(f"No report in {folder}:\n{done.stdout[-2000:]}{done.stderr}")
        return json.loads(report.read_text("utf-8"))
