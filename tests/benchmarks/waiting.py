"""How long a user waits, in plain runs of the same tests: python -m tests.benchmarks.waiting

A scripted model answers at once. The slow suite sleeps, so it can be scaled with --seconds.
"""

import argparse
import statistics
import tempfile
import time

from tests.support.projects import block, fenced, fill, run_pytest, write
from tests.support.server import ScriptedServer

MODULES, TESTS_EACH = 30, 10
MODULE = "def total(prices, extra):\n    net = sum(prices)\n    return net + extra\n"
TESTS = """
import time
import pytest
from m{n} import total

@pytest.mark.parametrize("extra", range({count}))
def test_total(extra):
    time.sleep({pause})
    assert total([1, 2], extra) == 3 + extra
"""
BUG = "    return net + min(extra, 8)"
STUB = {
    "m.py": 'def double(x: int) -> int:\n    """Twice x."""\n    ...\n',
    "test_m.py": "from m import double\ndef test(): assert double(4) == 8 and double(0) == 0\n",
}


def timed(work):
    started = time.perf_counter()
    done = work()
    return time.perf_counter() - started, done


def slow_suite(folder, seconds):
    pause = seconds / (MODULES * TESTS_EACH)
    files = {f"m{n}.py": MODULE for n in range(MODULES)}
    files |= {
        f"test_m{n}.py": TESTS.format(n=n, count=TESTS_EACH, pause=pause) for n in range(MODULES)
    }
    write(folder, files | {"m7.py": MODULE.replace("    return net + extra", BUG)})
    plain, _ = timed(lambda: run_pytest(folder, "-q"))
    asked = []

    def reply(_):
        asked.append(time.perf_counter())
        return block("m7.py", BUG, "    return net + extra")

    for flags in ([], ["--lf"]):
        asked.clear()
        with ScriptedServer(reply) as server:
            started = time.perf_counter()
            took, done = timed(lambda flags=flags: fill(folder, server, "-q", *flags))
        assert done.verdicts == ["solved"], done.output
        first = (asked[0] - started) / plain
        print(
            f"A suite of {plain:.0f} s {flags}: first request {first:.2f}, patch {took / plain:.2f}"
        )


def easy_stub(folder):
    write(folder, STUB)
    ratios = []
    for _ in range(8):
        plain, _ = timed(lambda: run_pytest(folder, "-q"))
        with ScriptedServer([fenced("def double(x):\n    return 2 * x")]) as server:
            took, done = timed(lambda: fill(folder, server, "-q"))
        assert (done.verdicts, len(server.requests)) == (["solved"], 1), done.output
        ratios.append(took / plain)
    print(f"An easy stub: {statistics.median(ratios[1:]):.1f} plain runs of {plain:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="0 leaves the slow suite out")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as stub, tempfile.TemporaryDirectory() as suite:
        easy_stub(stub)
        if seconds:
            slow_suite(suite, seconds)


if __name__ == "__main__":
    main()
