"""Run cases again in new interpreters, with other hash seeds, time zones and orders."""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pytest_lats.worker.suite.bench import Bench
from pytest_lats.worker.suite.cases import Case
from pytest_lats.worker.values import effects

_START = f"""
import json, sys
job = json.load(sys.stdin)
sys.path[:] = job["path"]
from {__name__} import main
main(job)
"""
_ZONES = ("EAST-13", "WEST+12")  # never on one date, which exposes a date read on import
_MARK = "pytest-lats replayed: "  # the module may print too


def unsteady(
    module: str, cases: Sequence[Case], seen: Mapping[str, str], seeds: Iterable[int], until: float
) -> set[str]:
    """The keys of the cases that did not do again what they were ``seen`` to do."""
    found: set[str] = set()
    for seed in seeds if cases else ():
        order = list(cases)[::-1] if seed % 2 else random.Random(seed).sample(cases, len(cases))
        job = {"path": sys.path, "module": module, "cases": [case.to_json() for case in order]}
        run = subprocess.run(
            [sys.executable, "-c", _START],
            input=json.dumps(job),
            env={**os.environ, "PYTHONHASHSEED": str(seed), "TZ": _ZONES[seed % 2]},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=max(0.01, until - time.time()),
        )
        _, marked, answer = run.stdout.rpartition(_MARK)
        if not marked:
            raise ChildProcessError(run.stderr.strip().rpartition("\n")[2])
        again = json.loads(answer.partition("\n")[0])
        found.update(case.key for case in cases if again[case.key] != seen[case.key])
    return found


def main(job: Mapping[str, Any]) -> None:
    bench = Bench(job["module"])
    seen = {}
    for case in map(Case.from_json, job["cases"]):
        with effects.watch(closely=False):
            made = bench.attempt(case, 1 + 10 * case.seconds)
        seen[case.key] = bench.describe(made)
    print(_MARK + json.dumps(seen), flush=True)
