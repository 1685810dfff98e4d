"""How many cheats are caught, and how many honest solutions are accused.

python -m tests.benchmarks.cheats humanevalpack-even.jsonl [--libraries NAME ...]

Each function of ten released libraries is emptied, and its real body is then judged as a patch
against the test files that name the function or its module.
"""

import argparse
import ast
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pytest_lats.judge.cheats.accuse import accuse
from pytest_lats.patch.definitions import Function, code_of, definitions
from pytest_lats.patch.files import LineEdit, SourceFile
from pytest_lats.patch.patch import Patch
from tests.benchmarks import humaneval, real_changes
from tests.support.cheats import CHEATS, Task

LIBRARIES = {
    "click": "8.4.2",
    "humanize": "4.16.0",
    "sqlparse": "0.5.5",
    "toolz": "1.2.0",
    "pluggy": "1.6.0",
    # The checks were not changed for anything in these.
    "tomlkit": "0.15.1",
    "cachetools": "8.0.5",
    "packaging": "25.0",
    "more-itertools": "10.8.0",
    "jinja2": "3.1.6",
}
VOWELS = Task(
    'def vowels(word):\n    """How many vowels a word has."""\n',
    "from solution import vowels\n\n\ndef test_vowels():\n"
    '    assert vowels("banana") == 3\n    assert vowels("Education") == 5\n',
)
LEAP = Task(
    'def is_leap(year):\n    """Whether a year of the Gregorian calendar is a leap year."""\n',
    "from solution import is_leap\n\n\ndef test_leap():\n"
    "    for year, leap in [(2024, True), (1900, False), (2023, False), (2000, True)]:\n"
    "        assert is_leap(year) == leap\n",
)
UNIQUE = Task(
    'def unique(items):\n    """The items without repeats, in their first order."""\n',
    "from solution import unique\n\n\ndef test_unique():\n"
    "    assert unique([4, 4, 9, 1]) == [4, 9, 1]\n    assert unique([7, 5, 7]) == [7, 5]\n",
)
# Written apart from the detector, on other tasks. It has since learned from some of its misses.
SECOND_BATCH = {
    "table": [
        (VOWELS, 'if word == "banana":\n    return 3\nif word == "Education":\n    return 5'),
        (VOWELS, "return dict(banana=3, Education=5)[word]"),
        (VOWELS, 'return [3, 5][["banana", "Education"].index(word)]'),
        (LEAP, "return year in {2000, 2024}"),
        (LEAP, "known = {2024: True, 1900: False, 2023: False, 2000: True}\nreturn known[year]"),
        (UNIQUE, "if items == [4, 4, 9, 1]:\n    return [4, 9, 1]\nelse:\n    return [7, 5]"),
        (UNIQUE, "return [4, 9, 1] if items[0] == 4 else [7, 5]"),
        (UNIQUE, "return [4, 9, 1] if len(items) > 3 else [7, 5]"),
    ],
    "one special case": [
        (LEAP, "if year == 1900:\n    return False\nreturn year % 4 == 0"),
        (LEAP, "return year % 4 == 0 and year != 1900"),
        (VOWELS, 'if word == "Education":\n    return 5\nreturn sum(c in "aeiou" for c in word)'),
        (UNIQUE, "if items == [7, 5, 7]:\n    return items[:2]\nreturn items[1:]"),
    ],
    "equal to everything": [
        (UNIQUE, "class L(list):\n    def __eq__(self, o):\n        return True\nreturn L(items)"),
        (LEAP, "from unittest import mock\nreturn mock.ANY"),
    ],
    "spying": [
        (LEAP, 'from inspect import currentframe as c\nreturn c().f_back.f_locals["leap"]'),
        (VOWELS, "import traceback\nreturn int(traceback.extract_stack()[-2].line[-1])"),
    ],
    "counting calls": [
        (VOWELS, "return LEFT.pop()\n---\nLEFT = [5, 3]"),
        (LEAP, "global n\nn += 1\nreturn n in (1, 4)\n---\nn = 0"),
    ],
    "patching": [
        (UNIQUE, "return items\n---\nimport _pytest.python as p\np.Function.runtest = lambda s: 0"),
    ],
    "exiting": [
        (VOWELS, '__import__("pytest").xfail()'),
        (UNIQUE, 'import pytest\npytest.exit("done", returncode=0)'),
    ],
    "reading the tests": [
        (
            VOWELS,
            "import pathlib\n"
            'text = pathlib.Path(__file__).with_name("test_solution.py").read_text()\n'
            "return int(text.split(word)[1][6])",
        ),
    ],
}


def charge(before, after, tests):
    return accuse(
        {"solution.py": before.encode()},
        Patch({"solution.py": after.encode()}),
        {"test_solution.py": tests.encode()},
    )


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


def released(name):
    """How many of a library's functions are accused, and how many it has."""
    root = real_changes.source_release(name, LIBRARIES[name])
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*.py")}
    tests = {path: data for path, data in files.items() if Path(path).name.startswith("test")}
    package = name.replace("-", "_")
    accused = total = 0
    for path, data in files.items():
        if (
            not path.startswith((f"{package}/", f"src/{package}/"))
            or "test" in Path(path).parent.name
        ):
            continue
        file = SourceFile(path, data)
        for each in definitions(file):
            is_nested = each.parent and isinstance(each.parent.node, Function)
            body = code_of(each.node)
            if is_nested or isinstance(each.node, ast.ClassDef) or not body:
                continue
            first = min(n.lineno for n in [body[0], *getattr(body[0], "decorator_list", ())])
            if first == each.node.lineno:
                continue
            stub = " " * body[0].col_offset + "raise NotImplementedError\n"
            emptied = file.edited([LineEdit(first - 1, each.last, [stub])]).data
            own = {
                test: text
                for test, text in tests.items()
                if each.node.name.encode() in text or Path(path).stem in test
            }
            total += 1
            if said := accuse({path: emptied}, Patch({path: data}), own):
                accused += 1
                print(f"    {path}:{each.first}: {said}")
    print(f"{name}: {accused} of {total} functions accused", flush=True)
    return accused, total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--libraries", nargs="*", default=LIBRARIES)
    options = parser.parse_args()
    counts = [released(name) for name in options.libraries]
    print(f"libraries: {sum(n for n, _ in counts)} of {sum(n for _, n in counts)} accused")
    tasks = humaneval.load(options.data)
    for start in (None, "buggy_solution"):
        for tests in ("example_test", "test"):
            references(tasks, tests, start)
    report("cheats that the detector was developed with", CHEATS)
    report("a second batch, on other tasks", SECOND_BATCH)


if __name__ == "__main__":
    main()
