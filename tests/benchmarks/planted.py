"""Bugs planted in released libraries that small edits do not repair, and a real model's patches.

    python -m tests.benchmarks.planted LIBRARIES_FOLDER [--seed N] [pytest's --lats options]

A seeded draw takes a function and leaves something out of it: a statement, an operand, an argument
or a call. The bug is kept if the library's tests catch it and a run with no model does not solve
it. The bugs are saved in the folder, so a second run starts with the model.
"""

import argparse
import ast
import json
import random
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from pytest_lats.patch.definitions import Function, code_of, definitions
from pytest_lats.patch.diff import diff, patched
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.touched import program_key
from tests.benchmarks import humaneval, libraries

LONGEST_FUNCTION = 30  # lines of code
UNAIDED_SECONDS = 30


@dataclass(frozen=True)
class Bug:
    path: str
    function: str
    text: str  # of the whole file


def omissions(function):
    """Each node that can lose something, with what is then left of it. None is for nothing."""
    for node in ast.walk(function):
        body = code_of(node) if isinstance(node, Function) else getattr(node, "body", None)
        if isinstance(body, list) and len(body) > 1:
            yield from ((each, None) for each in body if _can_go(each))
        if isinstance(node, ast.BoolOp):
            yield node, node.values[0]
        elif isinstance(node, ast.BinOp):
            yield node, node.left
        elif isinstance(node, ast.Call) and len(node.args) + len(node.keywords) > 1:
            if node.keywords:
                yield node, ast.Call(node.func, node.args, node.keywords[:-1])
            else:
                yield node, ast.Call(node.func, node.args[:-1], [])
        elif isinstance(node, ast.Call) and node.args and not isinstance(node.args[0], ast.Starred):
            yield node, node.args[0]


def _can_go(statement):
    is_short = statement.end_lineno - statement.lineno < 2
    return is_short and isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr | ast.If)


def without(file, node, rest):
    above, below = file.lines[: node.lineno - 1], file.lines[node.end_lineno :]
    if rest is None:
        return "".join([*above, *below])
    before = file.lines[node.lineno - 1].encode()[: node.col_offset].decode()
    after = file.lines[node.end_lineno - 1].encode()[node.end_col_offset :].decode()
    return "".join([*above, before, ast.unparse(rest), after, *below])


def drawn(root, seed):
    """One bug for each function, in a seeded order."""
    chance = random.Random(f"{root.name} {seed}")
    paths = sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py"))
    paths = [path for path in paths if libraries.is_library_code(path) and "/" in path]
    files = [SourceFile(path, (root / path).read_bytes()) for path in paths]
    functions = [(f, d) for f in files for d in definitions(f) if isinstance(d.node, Function)]
    chance.shuffle(functions)
    for file, function in functions:
        code, choices = code_of(function.node), list(omissions(function.node))
        if code and choices and function.last - code[0].lineno < LONGEST_FUNCTION:
            yield Bug(file.path, function.qualname, without(file, *chance.choice(choices)))


@contextmanager
def copy_with(root, bug):
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(root, Path(scratch, root.name))
        (folder / bug.path).write_text(bug.text, "utf-8")
        yield folder


def is_kept(root, bug):
    with copy_with(root, bug) as folder:
        command = [sys.executable, "-m", "pytest"]
        try:
            plain = subprocess.run(command, cwd=folder, capture_output=True, timeout=20)
        except subprocess.TimeoutExpired:
            return False
        if plain.returncode != 1:
            return False
        flags = ["--lats-model=none", f"--lats-max-time={UNAIDED_SECONDS}"]
        verdicts = [task["verdict"] for task in humaneval.run_fill(folder, *flags)["tasks"]]
    return bool(verdicts) and not {"solved", "suspect", "skipped"} & set(verdicts)


def planted(root, seed, count):
    saved = root.with_name(f"{root.name}-planted-{seed}-{count}.json")
    if not saved.exists():
        kept = (bug for bug in drawn(root, seed) if is_kept(root, bug))
        saved.write_text(json.dumps([asdict(next(kept)) for _ in range(count)]))
    return [Bug(**fields) for fields in json.loads(saved.read_text())]


def attempt(root, bug, flags):
    """Prints the bug and its patch, since a patch that is not the released code must be read."""
    with copy_with(root, bug) as folder:
        report = humaneval.run_fill(folder, "--lats-cache=replay", *flags)
    released, buggy = {bug.path: (root / bug.path).read_bytes()}, {bug.path: bug.text.encode()}
    verdicts = [task["verdict"] for task in report["tasks"]]
    ending = "not solved"
    if set(verdicts) == {"solved"}:
        ending = "solved otherwise"
        is_one_file = report["diff"].count("\n+++ ") == 1 and f"b/{bug.path}" in report["diff"]
        ours = patched(buggy, report["diff"]) if is_one_file else {}
        if program_key(Patch(ours)) == program_key(Patch(released)):
            ending = "solved as released"
    usage = report["usage"]
    print(
        f"\n## {root.name} {bug.function}: {ending}, {verdicts}, {usage['requests']} requests,",
        f"{usage['prompt_tokens'] + usage['completion_tokens']} tokens,",
        f"{report['seconds']:.0f} s ({report['model_seconds']:.0f} s of the model's)",
    )
    for task in report["tasks"]:
        if task["verdict"] == "solved" and task["winner"] is not None:
            winner = task["nodes"][task["winner"]]
            print(f"The winner is from: {winner['origin']} {winner['note']}")
        print(task["reason"], *task["warnings"])
    print(f"The bug:\n{diff(released, buggy)}")
    print(report["diff"] or report["error"] or "No patch.", flush=True)
    return ending


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--bugs", type=int, default=5, help="for each library")
    parser.add_argument("--libraries", nargs="+", default=list(libraries.VERSIONS))
    options, flags = parser.parse_known_args()
    roots = [libraries.fetch(options.folder, name) for name in options.libraries]
    bugs = [(root, bug) for root in roots for bug in planted(root, options.seed, options.bugs)]
    endings = [attempt(root, bug, flags) for root, bug in bugs]
    print(", ".join(f"{endings.count(each)} {each}" for each in sorted(set(endings))))


if __name__ == "__main__":
    main()
