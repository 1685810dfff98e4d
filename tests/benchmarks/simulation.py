"""The strategies on large work, with a simulated model. No figure here is a solve rate.

    python -m tests.benchmarks.simulation [--seeds 20] [--strategies lats sample reflexion]

The model writes each function that the latest message names as unwritten. It rewrites each of its
wrong ones that the message shows or mentions. Three in ten of those that it writes are wrong, and
one reply in four also breaks a right one that the conversation holds.
"""

import argparse
import random
import re
import tempfile

from tests.support.packages import Package
from tests.support.projects import fill, write
from tests.support.server import ScriptedServer

WRONG, BREAKS = 0.3, 0.25
PACKAGE = Package(12, words=20)
FLAGS = ("--lats-no-edits", "--lats-no-challenge", "--lats-workers=1", "--lats-max-tokens=1000000")
WRITTEN = re.compile(r'def step_(\d+)\(x\):\n(?:    """.*\n)?    return .* \+ (\d+)')


def simulated_reply(messages, chance):
    latest = messages[-1]["content"]
    written = {}
    for message in messages:
        written |= {int(n): int(added) - int(n) for n, added in WRITTEN.findall(message["content"])}
    mentioned = {int(n) for n in re.findall(r"(?:step|test)_(\d+)", latest)}
    to_write = [n for n in written if written[n] and n in mentioned] + PACKAGE.unwritten_in(latest)
    errors = {n: chance.randint(1, 99) if chance.random() < WRONG else 0 for n in to_write}
    right = [n for n in written if not written[n]]
    if right and chance.random() < BREAKS:
        errors[chance.choice(right)] = chance.randint(1, 99)
    return (
        PACKAGE.reply(errors)
        if to_write
        else "\n".join(f"READ: {PACKAGE.path(n)}" for n in (1, 6, 12))
    )


def run(strategy, seed):
    chance = random.Random(seed)

    def reply(_):
        return simulated_reply(server.requests[-1].body["messages"], chance)

    with tempfile.TemporaryDirectory() as folder, ScriptedServer(reply) as server:
        write(folder, PACKAGE.files())
        done = fill(folder, server, "--lats-apply", f"--lats-strategy={strategy}", *FLAGS)
    usage = done.report["usage"]
    return done.status == 0, usage["requests"], usage["prompt_tokens"] + usage["completion_tokens"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--strategies", nargs="+", default=["lats", "reflexion", "sample"])
    options = parser.parse_args()
    for strategy in options.strategies:
        runs = [run(strategy, seed) for seed in range(options.seeds)]
        finished, requests, tokens = map(sum, zip(*runs, strict=True))
        print(f"{strategy}: {finished} finish, {requests} requests, {tokens:,} tokens", flush=True)


if __name__ == "__main__":
    main()
