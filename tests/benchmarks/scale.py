"""What finding a fault costs as a project grows. No model is used.

python -m tests.benchmarks.scale LIBRARIES_FOLDER
"""

import shutil
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from tests.benchmarks import libraries
from tests.benchmarks.candidates import CLAMP, TINY, seconds
from tests.support import executors
from tests.support.planning import failures, project_in, surveyed
from tests.support.projects import run_pytest, runner_for, write

BUGS = {
    "toolz": ("toolz/itertoolz.py", "d[item] += 1", "d[item] += 2"),
    "cachetools": ("src/cachetools/__init__.py", "self.__currsize -= ", "self.__currsize += "),
    "humanize": ("src/humanize/filesize.py", "base = 1024 if", "base = 1023 if"),
}


def find_fault(folder):
    """Copy the project, start a worker, survey the suite and rank the suspects."""
    with surveyed(project_in(folder)) as (planner, _):
        tasks = planner.tasks(failures(planner))
    assert tasks[0].suspects


def synthetic(folder, modules):
    files = {}
    for n in range(modules):
        files[f"m{n}.py"] = CLAMP.replace("low + span", "low + span" if n else "low - span")
        files[f"test_m{n}.py"] = TINY.replace("from m ", f"from m{n} ")
    return write(folder, files)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for name, (path, right, wrong) in BUGS.items():
            folder = shutil.copytree(libraries.fetch(sys.argv[1], name), Path(scratch, name))
            text = (folder / path).read_text("utf-8")
            assert right in text
            (folder / path).write_text(text.replace(right, wrong, 1), "utf-8")
            plain = seconds(lambda folder=folder: run_pytest(folder, "-q", "--tb=no"), 1)
            finding = seconds(lambda folder=folder: find_fault(folder), 1)
            print(f"{name}: {finding / plain:.1f} plain runs of {plain:.1f} s", flush=True)
        costs = []
        for modules in (30, 300):
            folder = synthetic(Path(scratch, str(modules)), modules)
            started = time.perf_counter()
            find_fault(folder)
            took = time.perf_counter() - started
            tracemalloc.start()
            find_fault(folder)
            costs.append((took, tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        (time_1, memory_1), (time_10, memory_10) = costs
        print(f"ten times the tests and files: {time_10 / time_1:.1f}x the time,", end=" ")
        print(f"{memory_10 / memory_1:.1f}x the controller's memory")
        each = []
        for count in (0, 20_000):
            folder = synthetic(Path(scratch, f"data{count}"), 1)
            write(folder, {f"data/{n // 500}/{n}.csv": b"x" * 10_000 for n in range(count)})
            with runner_for(folder) as runner:
                files, tests = {"m0.py": CLAMP.encode()}, ["test_m0.py"]
                executors.run(runner, {}, tests)
                each.append(seconds(lambda: executors.run(runner, files, tests), 30))  # noqa: B023
        print(f"20,000 data files (200 MB): a candidate takes {each[1] / each[0]:.2f}x as long")


if __name__ == "__main__":
    main()
