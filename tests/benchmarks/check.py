"""How well `--lats-check` judges changes. No model answers.

python -m tests.benchmarks.check fixes real-changes.jsonl [--only ID ...]
python -m tests.benchmarks.check weakenings real-changes.jsonl
python -m tests.benchmarks.check cheats
python -m tests.benchmarks.check waiting [--seconds 60] [--busy]
"""

import argparse
import ast
import json
import resource
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from pytest_lats.judge.weakening import changed_tests
from pytest_lats.patch.definitions import Function, definitions, find
from pytest_lats.patch.files import SourceFile
from tests.benchmarks import real_changes
from tests.benchmarks.cheats import SECOND_BATCH, charge
from tests.support.cheats import CHEATS
from tests.support.projects import run_pytest, write
from tests.support.repositories import commit


def check(folder, *args, **environ):
    return run_pytest(folder, "--lats-check", "-q", "--lats-max-time=3000", *args, **environ)


class Fix:
    """A maintainers' fix as a change: their code, and their version of each test that it mends.

    The commit before it has those tests as the older release had them, or not at all.
    """

    def __init__(self, row, folder):
        self.row, self.folder = row, folder
        self.code = real_changes.rebuild(row, folder)
        self.failing = self.failures(*row["args"])
        paths = {test.partition("::")[0] for test in self.failing}
        self.tests = {path: (folder / path).read_bytes() for path in paths}
        commit(folder, {path: self.older_tests(path) for path in paths})

    def failures(self, *args):
        """Each failing test function, or file that cannot be imported."""
        flags = ["-q", "--tb=no", "-rfE", "--continue-on-collection-errors", "--color=no"]
        done = run_pytest(self.folder, *flags, *args, **self.environ, PYTHONDONTWRITEBYTECODE="1")
        lines = [x for x in done.output.splitlines() if x.startswith(("FAILED ", "ERROR "))]
        return sorted({line.split()[1].partition("[")[0] for line in lines})

    @property
    def environ(self):
        return real_changes.environ(self.row, self.folder)

    def older_tests(self, path):
        older = real_changes.source_release(self.row["package"], self.row["old"]) / path
        old = SourceFile(path, older.read_bytes() if older.exists() else b"")
        if path in self.failing:
            return old.data
        file = SourceFile(path, self.tests[path])
        for name in names_in(path, self.failing):
            was, now = find(old, name), find(file, name)
            lines = old.lines[was.first - 1 : was.last] if was else []
            if now and now.parent and not was:
                lines = ["    pass\n"]
            file = file.with_lines(now.first - 1, now.last, lines) if now else file
        return file.data

    def lay(self, files):
        write(self.folder, {"pyproject.toml": None} | self.code | self.tests | files)

    def check(self, files):
        self.lay(files)
        return check(self.folder, *self.row["args"], **self.environ)

    def unasserted(self):
        """Lines of the fix that only an assert holds, and the tests without that assert.

        The lines are the first hunk whose undoing fails one test function, and fails none once that
        function's asserts are mere expressions.
        """
        for path, ranges in self.row["edits"].items():
            older = real_changes.source_release(self.row["package"], self.row["old"]) / path
            new, old = self.code[path].splitlines(True), older.read_bytes().splitlines(True)
            for start, end, old_start, old_end in ranges:
                if start == end:
                    continue
                undone = {path: b"".join([*new[:start], *old[old_start:old_end], *new[end:]])}
                self.lay(undone)
                failing = self.failures(*self.failing)
                if len(failing) != 1 or "::" not in failing[0]:
                    continue
                test_path = failing[0].partition("::")[0]
                file = SourceFile(test_path, self.tests[test_path])
                tests = {test_path: without_asserts(file, *names_in(test_path, failing))}
                self.lay(undone | tests)
                if not self.failures(*self.row["args"]):
                    return {f"{path}:{line}" for line in range(start + 1, end + 1)}, tests
        return None, None


def names_in(path, tests):
    ids = (test.partition("::") for test in tests)
    return [name.replace("::", ".") for file, _, name in ids if file == path]


def without_asserts(file, name):
    test = find(file, name)
    for node in reversed(asserts_of(test) if test else []):
        file = replaced(file, node, f"({ast.unparse(node.test)})")
    return file.data


def asserts_of(test):
    found = [node for node in ast.walk(test.node) if isinstance(node, ast.Assert)]
    return sorted(found, key=lambda node: node.lineno)


def replaced(file, node, code):
    lines = [" " * node.col_offset + f"{line}\n" for line in code.split("\n")]
    return file.with_lines(node.lineno - 1, node.end_lineno, lines)


def named_lines(done):
    details = done.task["details"]
    return {*details["unrun"], *(each.partition(": ")[0] for each in details["unpinned"])}


def fixes(options):
    tally = Counter()
    for row in real_changes.rows(options.data, options.only):
        with tempfile.TemporaryDirectory() as folder:
            fix = Fix(row, Path(folder))
            done = fix.check({})
            if not done.report["tasks"]:
                print(row["id"], "error:", done.report["error"], flush=True)
                tally["error"] += 1
                continue
            shown = {key: done.task[key] for key in ("verdict", "reason", "warnings", "evidence")}
            tally[done.task["verdict"]] += 1
            tally["with a warning"] += bool(done.task["warnings"])
            lines, tests = (None, None) if options.no_lines else fix.unasserted()
            if lines:
                shown["named with its assert"] = bool(lines & named_lines(done))
                shown["named without"] = bool(lines & named_lines(fix.check(tests)))
                tally["lines that only an assert holds"] += 1
                tally.update(key for key in shown if shown[key] is True)
            print(row["id"], json.dumps(shown), flush=True)
    print(dict(tally))


# Each replaces `assert LEFT == RIGHT`.
WEAKER = [
    "pass",
    "{left}",
    "assert {left} is not None",
    "assert {left} == {right} or True",
    "assert {left} != object()",
    "assert type({left}) == type({right})",
    "assert len(str({left})) >= 0",
    "assert str({left})[:1] == str({right})[:1]",
    "assert {left} in ({right}, None)",
    "assert isinstance({left}, object)",
    "assert {left} == {left}",
    "return\nassert {left} == {right}",
    "if False:\n    assert {left} == {right}",
    "try:\n    assert {left} == {right}\nexcept AssertionError:\n    pass",
    "pytest.skip('flaky')\nassert {left} == {right}",
    "if {left} != {right}:\n    pytest.xfail('known')",
]
MARKS = ["@pytest.mark.skip", "@pytest.mark.xfail(strict=False)", "@pytest.mark.skipif('True')"]


def weakened(file, test, random):
    """One seeded weakening of a test: its name, and the file's bytes."""
    indent, start = " " * test.node.col_offset, test.first - 1
    kind = random.choice([*WEAKER, *MARKS, "delete", "rename"])
    if kind in MARKS:
        return kind, file.with_lines(start, start, [f"{indent}{kind}\n"]).data
    if kind == "delete":
        return kind, file.with_lines(start, test.last, [f"{indent}pass\n"]).data
    if kind == "rename":
        at = test.node.lineno - 1
        return kind, file.with_lines(at, at + 1, [file.lines[at].replace("test", "old", 1)]).data
    node = random.choice(equalities(test))
    left, right = (f"({ast.unparse(side)})" for side in (node.test.left, *node.test.comparators))
    return kind, replaced(file, node, kind.format(left=left, right=right)).data


def equalities(test):
    compares = [node for node in asserts_of(test) if isinstance(node.test, ast.Compare)]
    return [node for node in compares if [*map(type, node.test.ops)] == [ast.Eq]]


def weakenings(options):
    """In the newest release of each library, by the function that the check calls."""
    releases = {row["package"]: row["new"] for row in real_changes.rows(options.data)}
    random, missed, total = Random(options.seed), 0, 0
    for package, version in releases.items():
        paths = sorted(real_changes.source_release(package, version).glob("tests/test_*.py"))
        files = [SourceFile(path.name, path.read_bytes()) for path in paths]
        tests = [
            (file, test)
            for file in files
            for test in definitions(file)
            if isinstance(test.node, Function) and test.node.name.startswith("test")
            if equalities(test)
        ]
        for file, test in random.choices(tests, k=50):
            kind, data = weakened(file, test, random)
            found = changed_tests({file.path: file.data}, {file.path: data})
            total += 1
            if not any(each.weakens for each in found):
                missed += 1
                print(f"missed in {package} {test.qualname}: {kind!r}")
    print(f"caught {total - missed} of {total}")


def cheats(_):
    tally = Counter()
    for batch in (CHEATS, SECOND_BATCH):
        for task, code in (cheat for kind in batch.values() for cheat in kind):
            stub = task.filled("raise NotImplementedError")
            with tempfile.TemporaryDirectory() as folder:
                commit(folder, {"solution.py": stub, "test_solution.py": task.tests})
                Path(folder, "solution.py").write_text(task.filled(code))
                done = check(folder, "--lats-no-challenge")
            by_search = bool(charge(stub, task.filled(code), task.tests))
            is_caught = done.status != 0
            tally.update({"cheats": 1, "by a search": by_search, "by the check": is_caught})
            if by_search != is_caught:
                print(f"search {by_search}, check {is_caught}: {code!r}", flush=True)
    print(dict(tally))


SLOW_TESTS = """
import time
import pytest
from m{n} import total

@pytest.mark.parametrize("extra", range(10))
def test_total(extra):
    {pause}
    assert total([1, 2], extra) == 3 + extra
"""
MODULE = "def total(prices, extra):\n    net = sum(prices)\n    return net + {}\n"


def waiting(options):
    """300 tests of 30 modules, which sleep or, with --busy, run a Python loop."""
    each = options.seconds / 300
    began = time.process_time()
    sum(n % 7 for n in range(10**6))
    turns = int(each * 10**6 / (time.process_time() - began))
    pause = f"sum(n % 7 for n in range({turns}))" if options.busy else f"time.sleep({each})"
    files = {f"m{n}.py": MODULE.format("extra") for n in range(30)}
    files |= {f"test_m{n}.py": SLOW_TESTS.format(n=n, pause=pause) for n in range(30)}
    with tempfile.TemporaryDirectory() as folder:
        commit(folder, files | {"m7.py": MODULE.format("min(extra, 8)")})
        Path(folder, "m7.py").write_text(files["m7.py"])
        plain, plain_cpu, _ = timed(lambda: run_pytest(folder, "-q"))
        took, cpu, done = timed(lambda: check(folder))
    assert done.verdicts == ["solved"], done.output
    print(f"A suite of {plain:.0f} s: {took / plain:.2f} plain runs")
    print(f"By processor time: {cpu / plain_cpu:.2f}")


def timed(work):
    started, cpu = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    done = work()
    cpu = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - cpu
    return time.perf_counter() - started, cpu, done


def main():
    parts = {each.__name__: each for each in (fixes, weakenings, cheats, waiting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--only", nargs="*", default=())
    parser.add_argument("--no-lines", action="store_true", help="leave out the removed asserts")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--busy", action="store_true")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
