"""What the plugin costs a plain pytest run: python -m tests.benchmarks.startup

Starting Python and importing pytest vary by more than the plugin takes, and do not depend on it.
So each run is forked after those, and loads the plugin, or no plugin, from the start.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pytest

PAIRS = 100


def milliseconds(folder, plugins):
    started = time.perf_counter()
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        # `-p` would also search the entry points, which a plain run does in any case.
        os.environ["PYTEST_PLUGINS"] = plugins
        os._exit(pytest.main([folder, "-q", "--disable-plugin-autoload"]))
    assert os.waitpid(child, 0)[1] == 0
    return 1000 * (time.perf_counter() - started)


def main():
    assert "pytest_lats" not in sys.modules
    sys.dont_write_bytecode = False
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_it.py").write_text("def test(): pass")
        pairs = [
            (milliseconds(folder, "pytest_lats.plugin"), milliseconds(folder, ""))
            for _ in range(PAIRS + 1)
        ][1:]
    later = [on - off for on, off in pairs]
    low, middle, high = statistics.quantiles(later)
    print(f"{middle:+.1f} ms, the median of {PAIRS} pairs (quartiles {low:+.1f} and {high:+.1f})")


if __name__ == "__main__":
    main()
