"""What the plugin costs a plain pytest run: python -m tests.benchmarks.startup"""

import statistics
import tempfile
import time

from tests.support.projects import run_pytest, write

PAIRS = 60


def main():
    with tempfile.TemporaryDirectory() as folder:
        write(folder, {"test_it.py": "def test(): pass"})
        times = {"on": [], "off": []}
        for _ in range(PAIRS + 1):
            for name, args in (("on", []), ("off", ["-p", "no:lats"])):
                started = time.perf_counter()
                assert run_pytest(folder, "-q", *args).status == 0
                times[name].append(1000 * (time.perf_counter() - started))
    on, off = (values[1:] for values in times.values())
    later = statistics.median(a - b for a, b in zip(on, off, strict=True))
    print(f"{later:+.1f} ms on {statistics.median(off):.0f} ms, the median of {PAIRS} pairs")


if __name__ == "__main__":
    main()
