"""What a Dask cluster on loopback gains and costs, with tests that wait: nothing else may run.

python -m tests.benchmarks.cluster [SECONDS [CANDIDATES]]

SECONDS is how long the test waits (default 3). The search's model is scripted: it answers at
once, and its last reply of CANDIDATES (default 40) is the first that is right.
"""

import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

from pytest_lats.executors.cluster import open_cluster
from pytest_lats.settings import Settings
from pytest_lats.worker.protocol import RunRequest, Selection
from tests.support.cluster import Cluster, wait_until
from tests.support.executors import run
from tests.support.projects import fenced, fill, runner_for, write
from tests.support.server import ScriptedServer

STUB = "def double(n):\n    raise NotImplementedError\n"
RIGHT = "def double(n):\n    return 2 * n\n"


def project(folder, seconds):
    test = f"import time\nfrom m import double\ndef test():\n    time.sleep({seconds})\n"
    test += "    assert double(1) == 2\n    assert double(50) == 100\n"
    data = {f"data/{n}.txt": f"{n:04}" * 2500 for n in range(100)}
    return write(folder, {"m.py": STUB, "test_m.py": test, **data})


def wrong(number):
    return f"def double(n):\n    return n + {number}\n"


def evaluate(executor, sources):
    """The seconds for all of them, and how each ended."""
    started = time.perf_counter()
    requests = [RunRequest({"m.py": each.encode()}, Selection.USERS, 60) for each in sources]
    runs = [future.result() for future in [*map(executor.submit, requests)]]
    endings = [[(o.id, o.status, o.checks, o.failure) for o in r.outcomes.values()] for r in runs]
    return time.perf_counter() - started, endings


def joined(cluster, local):
    return open_cluster(cluster.address, local.project, Settings(), local, lambda _: None)


def overheads(cluster, folder):
    sources = [wrong(n) for n in range(30)]
    with runner_for(folder, workers=1) as local:
        with joined(cluster, local) as executor:
            run(executor, {"m.py": RIGHT.encode()})
            home, remote = (
                statistics.median(evaluate(each, [source])[0] for source in sources)
                for each in (local, executor)
            )
        first = executor.admission.bytes_sent
    with runner_for(write(folder, {"m.py": f"{STUB}# changed\n"})) as local:
        with joined(cluster, local) as executor:
            run(executor, {"m.py": RIGHT.encode()})
        second, manifest = executor.admission.bytes_sent, len(local.project.entries)
    print(
        f"a candidate: {1000 * home:.0f} ms at home, {1000 * (remote - home):.0f} ms more remotely"
    )
    print(f"files sent: {first:,} bytes, then {second:,}, beside a list of {manifest} hashes")


def throughput(cluster, folder, sources):
    with runner_for(folder) as local, joined(cluster, local) as executor:
        wait_until(lambda: len(executor._admitted) == len(cluster.workers))
        seconds, endings = evaluate(executor, sources)
        assert executor.remote_runs == len(sources)
    return seconds, endings


def search(cluster, folder, candidates):
    numbers = itertools.count(1)

    def reply(_):
        number = next(numbers)
        return fenced(wrong(number) if number < candidates else RIGHT)

    flags = ["--lats-no-edits", "--lats-max-tokens=9999999", "--lats-iterations=99"]
    with ScriptedServer(reply) as server:
        started = time.perf_counter()
        done = fill(folder, server, f"--lats-cluster={cluster.address}", *flags)
    assert done.verdicts == ["solved"] and "on the cluster" in done.output, done.output
    return time.perf_counter() - started, len(done.task["nodes"]) - 1


def main():
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 3.0
    candidates = int(sys.argv[2]) if len(sys.argv) > 2 else 40
    sources = [*map(wrong, range(15)), RIGHT]
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch, "c"), 1) as cluster:
        overheads(cluster, project(Path(scratch, "quick"), 0))
        folder = project(Path(scratch, "slow"), seconds)
        one, _ = throughput(cluster, folder, sources)
        search_1, nodes_1 = search(cluster, folder, candidates)
        cluster.add_workers(3)
        four, remote = throughput(cluster, folder, sources)
        search_4, nodes_4 = search(cluster, folder, candidates)
        with runner_for(folder, workers=4) as local:
            _, home = evaluate(local, sources)
    same = sum(ours == theirs for ours, theirs in zip(home, remote, strict=True))
    print(
        f"four workers: {one / four:.2f}x the candidates of one; {same} of {len(home)} as at home"
    )
    print(
        f"from command to patch: {search_1 / search_4:.2f}x as fast ({search_1:.0f} s for "
        f"{nodes_1} candidates, and {search_4:.0f} s for {nodes_4})"
    )


if __name__ == "__main__":
    main()
