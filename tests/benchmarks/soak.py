"""A thousand good and bad candidates in one search: python -m tests.benchmarks.soak"""

import tempfile
from pathlib import Path

from tests.support.projects import processes_under, run_pytest, snapshot, write

# A hook supplies the candidates, and holds the good ones below 1 so that the search goes on.
CONFTEST = r'''
import itertools, os, pathlib

BODIES = [
    "return a + b", "return a - b", "return b + a", "raise ValueError(a)", "return sum([a, b])",
    "os._exit(0)", "return input()", "return len(bytearray(10**11))", "ctypes.string_at(0)",
    "os.remove('data.txt')", "open('test_m.py', 'w').write('')", "print('x' * 10**6)",
    "subprocess.Popen(['sleep', '600'], start_new_session=True)", "os.mkdir('litter')",
]
numbers = itertools.count(1)

def resident():
    """Kilobytes, of this process and of all below it."""
    rows = {}
    for file in pathlib.Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = file.read_text().rpartition(")")[2].split()
            rows[int(file.parent.name)] = int(fields[1]), int(fields[21]) * 4
        except OSError:
            pass
    family = [os.getpid()]
    for pid in family:
        family += [child for child, (parent, _) in rows.items() if parent == pid]
    return sum(rows[pid][1] for pid in family)

def pytest_lats_propose():
    n = next(numbers)
    body = "while True: pass" if n % 100 == 50 else BODIES[n % len(BODIES)]
    return f"import ctypes, os, subprocess\ndef add(a, b):\n    a += {n} - {n}\n    {body}\n"

scored = itertools.count(1)

def pytest_lats_reward(reward):
    if (n := next(scored)) in (100, 1000):
        with open(os.environ["SOAK_LOG"], "a") as log:
            print(resident(), file=log)
    return min(reward, 0.9)
'''
TEST = """
from m import add

def test_add():
    assert open("data.txt").read() == "kept"
    assert add(3, 2) == 5
    assert add(10, 4) == 14
"""


def main():
    with tempfile.TemporaryDirectory() as scratch:
        files = {"m.py": "def add(a, b):\n    ...\n", "test_m.py": TEST, "data.txt": "kept"}
        folder = write(Path(scratch, "project"), files | {"conftest.py": CONFTEST})
        temp, log = Path(scratch, "temp"), Path(scratch, "log")
        temp.mkdir()
        before = snapshot(folder)
        flags = ["--lats-no-edits", "--lats-iterations=200", "--lats-timeout=1"]
        flags += ["--lats-max-time=3000"]
        done = run_pytest(folder, "--lats-fill", *flags, TMPDIR=str(temp), SOAK_LOG=str(log))
        nodes = done.task["nodes"][1:]
        good = sum(node["reward"] == 0.9 for node in nodes)
        early, late = map(int, log.read_text().split())
        print(f"{len(nodes)} candidates, {good} of them good")
        print(f"tree byte-identical: {snapshot(folder) == before}")
        print(f"stray processes: {len(processes_under(temp))}; stray files: {[*temp.iterdir()]}")
        print(f"memory: {early // 1024} MB after 100, {late / early - 1:+.0%} after 1,000")


if __name__ == "__main__":
    main()
