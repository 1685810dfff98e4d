"""What a candidate costs, against cold pytest on the same tests, with confinement on.

python -m tests.benchmarks.candidates LIBRARIES_FOLDER

It needs pandas, and an otherwise idle machine. No model is used, or one that answers at once.
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pytest_lats.llm.budget import Budget
from pytest_lats.patch.files import SourceFile
from pytest_lats.patch.patch import Patch
from pytest_lats.patch.target import Target
from pytest_lats.proposers.small_edits.edits import mutants
from pytest_lats.proposers.small_edits.proposer import Program, SmallEdits
from pytest_lats.tasks.access import find_access
from tests.benchmarks import libraries
from tests.support import executors
from tests.support.projects import clean_environ, fenced, fill, run_pytest, runner_for, write
from tests.support.server import ScriptedServer

CLAMP = """\
def clamp(x, low, high):
    span = high - low
    if span < 0:
        raise ValueError("empty range")
    return min(max(x, low), low + span)
"""
TINY = "from m import clamp\n" + "".join(
    f"def test_{n}(): assert clamp({n}, 2, 7) == {min(max(n, 2), 7)}\n" for n in range(10)
)


def seconds(work, times=5):
    def once():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    once()
    return statistics.median(once() for _ in range(times))


def candidates(folder, path, name):
    file = SourceFile(path, Path(folder, path).read_bytes())
    return [*({path: edit.apply(file).data} for edit in mutants(file, name)[:12]), {}]


def statuses(run):
    return {test: outcome.status for test, outcome in run.outcomes.items()}


def compare(label, folder, path, name, tests):
    if run_pytest(folder, "-q", *tests).status:
        sys.exit(f"{label}: the tests do not pass as they stand. Is a package missing?")
    cold = seconds(lambda: run_pytest(folder, "-q", *tests))
    programs = candidates(folder, path, name)
    with runner_for(folder, workers=1) as runner:
        executors.run(runner, {}, tests)
        runs = []
        warm = seconds(lambda: runs.extend(executors.run(runner, p, tests) for p in programs), 2)
        plain = [runner.verify(program, tests, timeout=60) for program in programs]
    same = sum(statuses(a) == statuses(b) for a, b in zip(runs, plain, strict=False))
    warm /= len(programs)
    print(f"{label}: {cold / warm:.1f}x cheaper ({1000 * warm:.0f} ms, cold {1000 * cold:.0f} ms);")
    print(f"  {same} of {len(programs)} candidates end as in cold pytest", flush=True)
    return cold


def screening(folder, cold):
    """The code has two faults on one line, so that every edit is screened and none passes."""
    broken = Patch({"m.py": CLAMP.replace("low + span", "low * 9 - span * 7").encode()})
    with runner_for(folder, workers=1) as runner:
        run = executors.run(runner, broken.files)
        executors.run(runner)
        program = Program(runner.project.sources, broken, {}, run, list(run.outcomes))
        edits = SmallEdits(runner, Budget(0, 600), find_access(runner.project, (), ()))
        started = time.perf_counter()
        edits.of_suspects(program, [Target("m.py", "clamp")], run, program.failing, 60)
        each = (time.perf_counter() - started) / edits.screened
    print(f"one small edit, made and screened: {cold / each:.0f}x cheaper ({1000 * each:.1f} ms)")


def two_workers(folder):
    programs = candidates(folder, "m.py", "clamp") * 4
    with runner_for(folder, workers=2) as runner:
        executors.run(runner)

        def evaluate(workers):
            with ThreadPoolExecutor(workers) as threads:
                list(threads.map(lambda p: executors.run(runner, p), programs))

        two, one = seconds(lambda: evaluate(2), 2), seconds(lambda: evaluate(1), 2)
    print(f"two workers: {one / two:.2f}x the candidates of one", flush=True)


def easy_stub(folder, cold):
    write(folder, {"m.py": "def clamp(x, low, high):\n    ...\n"})
    with ScriptedServer([fenced(CLAMP)]) as server:
        for flags in ([], ["--lats-no-challenge"]):
            took = seconds(lambda flags=flags: fill(folder, server, "-q", "--tb=no", *flags))
            print(f"an easy stub {flags}: {took / cold:.1f} cold runs ({took:.2f} s)")
        requests = fill(folder, server).report["usage"]["requests"]
    loading = seconds(lambda: subprocess.run([sys.executable, "-c", "import openai"], check=True))
    print(f"  {requests} request; importing openai alone takes {loading / cold:.1f} cold runs")


def processor_seconds(work):
    before = os.times()
    result = work()
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), result


def further_try(folder, label, start):
    """The whole way from a request to its reward: a long search less a short one."""
    wrong = "def clamp(x, low, high):\n    return min(x, {})\n"
    write(folder, {"m.py": wrong.format(start)})

    def search(iterations):
        numbers = itertools.count(10)
        flags = ["--lats-no-edits", "--lats-workers=1", "--lats-max-tokens=9999999"]
        with ScriptedServer(lambda _: fenced(wrong.format(next(numbers)))) as server:
            done = fill(folder, server, *flags, f"--lats-iterations={iterations}")
        return len(done.task["nodes"])

    def once():
        cold = statistics.median(processor_seconds(lambda: run_pytest(folder))[0] for _ in range(3))
        short, few = processor_seconds(lambda: search(2))
        long, many = processor_seconds(lambda: search(14))
        each = (long - short) / (many - few)
        return cold / each, each

    # One difference is noisy: a search's start alone varies by as much as several tries cost.
    rounds = sorted(once() for _ in range(5))
    ratio, each = rounds[2]
    print(f"a further try {label}: {ratio:.1f}x cheaper ({1000 * each:.0f} processor ms);")
    print(f"  five rounds gave {rounds[0][0]:.1f}x to {rounds[-1][0]:.1f}x", flush=True)


def many_nodes(folder):
    write(folder, {"conftest.py": PEAK})
    for nodes in (100, 1000):
        numbers = itertools.count(8)
        wrong = "def clamp(x, low, high): return min(x, {})"
        with ScriptedServer(lambda _, n=numbers, w=wrong: fenced(w.format(next(n)))) as server:
            subprocess.run(
                [
                    *[sys.executable, "-m", "pytest", "--lats-fill", "--lats-no-edits"],
                    *["--lats-model=scripted", f"--lats-base-url={server.url}", "--lats-cache=off"],
                    *[f"--lats-iterations={nodes // 5}", "--lats-max-tokens=9999999"],
                ],
                cwd=folder,
                env=clean_environ(),
                stdout=subprocess.DEVNULL,
            )
        [task] = json.loads(Path(folder, ".lats/report.json").read_text())["tasks"]
        each = 1000 * task["seconds"] / len(task["nodes"])
        peak = int(Path(folder, "peak").read_text()) / 1024
        print(f"{len(task['nodes']) - 1} nodes: {each:.0f} ms a node, controller {peak:.0f} MB")


PEAK = """
import resource
def pytest_lats_result():
    with open("peak", "w") as file:
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=file)
"""


def main():
    with tempfile.TemporaryDirectory() as scratch:
        tiny = write(Path(scratch, "tiny"), {"m.py": CLAMP, "test_m.py": TINY})
        heavy = write(Path(scratch, "pd"), {"m.py": CLAMP, "test_m.py": f"import pandas\n{TINY}"})
        cold = compare("ten tiny tests", tiny, "m.py", "clamp", ["test_m.py"])
        compare("tests that import pandas", heavy, "m.py", "clamp", ["test_m.py"])
        toolz = libraries.fetch(sys.argv[1], "toolz")
        test = "toolz/tests/test_itertoolz.py::test_unique"
        compare("a function in toolz", toolz, "toolz/itertoolz.py", "unique", [test])
        screening(tiny, cold)
        two_workers(tiny)
        further_try(tiny, "that gains nothing", 9)
        further_try(tiny, "that gains a test, and so may be traced", 6)
        easy_stub(tiny, cold)
        many_nodes(tiny)


if __name__ == "__main__":
    main()
