"""Whether the cap on time and SIGTERM hold on large inputs: python -m tests.benchmarks.caps

No model. Time is counted from the end of pytest's own run, as the cap is.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support.projects import clean_environ, write


def long_function(lines):
    body = "".join(f"    v{n + 1} = v{n} + {n % 7} * x\n" for n in range(lines))
    source = f"def f(x):\n    v0 = x\n{body}    return v{lines}\n"
    return {"m.py": source, "test_m.py": "from m import f\ndef test(): assert f(2) == 'never'\n"}


def many_bugs(count):
    source = "".join(f"def f{n}(a, b):\n    return a - b + {n}\n\n\n" for n in range(count))
    test = "def test_{n}():\n    assert (m.f{n}(5, 3), m.f{n}(1, 9)) == ({n} + 8, {n} + 10)\n"
    return {
        "m.py": source,
        "test_m.py": "import m\n" + "".join(test.format(n=n) for n in range(count)),
    }


def run(files, cap, signal_after=None):
    """The seconds to the end, from the end of pytest's own run or from the signal."""
    with tempfile.TemporaryDirectory() as folder:
        write(folder, files)
        flags = ["-q", "--tb=no", "--lats-fill", "--lats-model=none", f"--lats-max-time={cap}"]
        with subprocess.Popen(
            [sys.executable, "-m", "pytest", *flags],
            cwd=folder,
            env=clean_environ(PYTHONUNBUFFERED="1"),
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            next(line for line in process.stdout if " failed in " in line)
            if signal_after:
                time.sleep(signal_after)
                process.send_signal(signal.SIGTERM)
            started = time.monotonic()
            process.communicate()
            took = time.monotonic() - started
        report = json.loads(Path(folder, ".lats/report.json").read_text())
    return took, dict(Counter(task["verdict"] for task in report["tasks"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=20)
    cap = parser.parse_args().cap
    inputs = {f"a function of {n:,} lines": long_function(n) for n in (2000, 20_000)}
    inputs |= {f"{n:,} failing tests": many_bugs(n) for n in (50, 500, 5000)}
    for name, files in inputs.items():
        took, verdicts = run(files, cap)
        waits = [run(files, 600, after)[0] for after in (cap / 10, cap / 2)]
        print(
            f"{name}: {took / cap:.2f} of the cap, {verdicts}; SIGTERM {max(waits):.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
