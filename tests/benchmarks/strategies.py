"""Right answers for each strategy at one cap on tokens.

Each stub or bug is searched on its docstring's examples through the real command, and the program
that it leaves is graded once on the hidden tests. A bug that those examples miss is left out.
Results are appended to a file, so a run resumes where it stopped. Replies are replayed from the
cache wherever the request is the same, and still count against the cap. A replayed reply also
counts the seconds that it first took.
"""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path

from pytest_lats.llm import cache
from pytest_lats.patch.diff import patched
from pytest_lats.settings import Settings
from tests.benchmarks import humaneval

KINDS = ("bugs", "stubs")
DEADLINES = (10, 20, 30)
PLAIN = ["--lats-no-edits", "--lats-no-challenge"]
ARMS = {
    "greedy": ["--lats-strategy=greedy", *PLAIN],
    "sample": ["--lats-strategy=sample", *PLAIN],
    "reflexion": ["--lats-strategy=reflexion", *PLAIN],
    "sample+edits": ["--lats-strategy=sample"],
    "lats-edits": ["--lats-no-edits"],
    "lats": [],
}


def half(task):
    return "held-out" if humaneval.number(task) % 4 else "tuning"


def tasks_of(data, part):
    tasks = [task for task in humaneval.load(data) if task["example_test"].strip()]
    return [task for task in tasks if part in ("both", half(task))]


def load(results):
    results.touch()
    return [json.loads(line) for line in results.read_text().splitlines()]


def keep(row, rows, results):
    rows.append(row)
    with results.open("a") as file:
        file.write(json.dumps(row) + "\n")


def body_of(task, kind):
    return task["buggy_solution"] if kind == "bugs" else humaneval.STUB


def fails_its_examples(task, kind):
    source = task["prompt"] + body_of(task, kind)
    return not humaneval.passes_hidden(task | {"test": task["example_test"]}, source)


def program(task, kind, node):
    start = {"solution.py": (task["prompt"] + body_of(task, kind)).encode()}
    return (start | patched(start, node["diff"]))["solution.py"].decode()


def first_is_right(task, kind, nodes):
    """Of the program that a search with no challenge and no ranking would have ended on."""
    first = next((node for node in nodes if node["reward"] == 1), None)
    return first and humaneval.passes_hidden(task, program(task, kind, first))


def stored_replies():
    return set(cache.Cache(Settings().cache_home).folder.glob("*/*.json"))


def attempt(task, kind, arm, options):
    known = stored_replies()
    with tempfile.TemporaryDirectory() as folder:
        humaneval.write_project(folder, task, body_of(task, kind), "example_test")
        started = time.monotonic()
        report = humaneval.run_fill(
            folder,
            *ARMS[arm],
            *([f"--lats-base-url={options.base_url}"] if options.base_url else []),
            *["--lats-apply", "--lats-cache=replay", "--lats-workers=1"],
            *[f"--lats-model={options.model}", f"--lats-max-tokens={options.tokens}"],
            f"--lats-max-time={options.seconds}",
            "--lats-timeout=5",  # some of the bugs are endless loops
            "--disable-plugin-autoload",
            *["-p", "pytest_lats.plugin"],
        )
        seconds = time.monotonic() - started
        source = Path(folder, "solution.py").read_text("utf-8")
    if report["error"]:
        raise RuntimeError(f"{task['task_id']}: {report['error']}")
    waited = sum(cache.read(file).seconds for file in stored_replies() - known)
    [result] = report["tasks"]
    claimed = result["verdict"] == "solved"
    nodes = result["nodes"]
    return {
        "task": task["task_id"],
        "half": half(task),
        "kind": kind,
        "arm": arm,
        "claimed": claimed,
        "right": claimed and humaneval.passes_hidden(task, source),
        "first_right": first_is_right(task, kind, nodes),
        "requests": report["usage"]["requests"],
        "candidates": len(nodes) - 1,
        "tokens": report["usage"]["prompt_tokens"] + report["usage"]["completion_tokens"],
        "tokens_written": report["usage"]["completion_tokens"],
        "seconds": seconds - waited + report["model_seconds"],
        "model_seconds": report["model_seconds"],
        "origin": nodes[result["winner"]]["origin"] if claimed else None,
        "result": result,
    }


def run(options, rows):
    done = {(row["task"], row["kind"], row["arm"]) for row in rows}
    for task in tasks_of(options.data, options.half)[: options.first]:
        for kind in options.kinds:
            arms = [arm for arm in options.arms if (task["task_id"], kind, arm) not in done]
            if arms and fails_its_examples(task, kind):
                for arm in arms:
                    keep(attempt(task, kind, arm, options), rows, options.results)


def paired_interval(differences):
    """A 95% bootstrap interval for the mean of the differences between two arms, by task."""
    draw = random.Random(0)
    count = len(differences)
    means = sorted(sum(draw.choices(differences, k=count)) / count for _ in range(10_000))
    return means[250], means[9749]


def table(rows, title):
    by_arm = {arm: {(r["task"], r["kind"]): r for r in rows if r["arm"] == arm} for arm in ARMS}
    print(f"\n{title}\n| arm | tasks | right | wrong claims | tokens a task |", end="")
    print(" seconds a task | points against `sample` (95%) |\n" + "|---" * 7 + "|")
    for arm, mine in by_arm.items():
        if not mine:
            continue
        right, claimed, tokens, seconds = (
            sum(row[key] for row in mine.values())
            for key in ("right", "claimed", "tokens", "seconds")
        )
        base = by_arm["sample"]
        gains = [100 * (mine[t]["right"] - base[t]["right"]) for t in mine if t in base]
        against = ""
        if gains and arm != "sample":
            low, high = paired_interval(gains)
            against = f"{sum(gains) / len(gains):+.0f} ({low:+.0f} to {high:+.0f})"
        print(
            f"| `{arm}` | {len(mine)} | {right} | {claimed - right} of {claimed} "
            f"| {tokens / len(mine):,.0f} | {seconds / len(mine):.0f} | {against} |"
        )


def pace(rows):
    """Different candidates a minute of the model's time, where one request was not enough."""
    for arm in ARMS:
        mine = [row for row in rows if row["arm"] == arm and row["requests"] > 1]
        if mine:
            minutes = sum(row["model_seconds"] for row in mine) / 60
            rate = sum(row["candidates"] for row in mine) / minutes
            print(f"`{arm}`: {rate:.2f} candidates a minute, over {len(mine)} tasks")


def in_time(rows):
    """To compare models at equal seconds."""
    for arm in ARMS:
        times = [row["seconds"] for row in rows if row["arm"] == arm and row["right"]]
        if times:
            counts = (f"{sum(t <= limit for t in times)} within {limit} s" for limit in DEADLINES)
            print(f"`{arm}` is right on {', '.join(counts)}")


def choosing(rows, arm):
    passed = [row for row in rows if row["arm"] == arm and row["first_right"] is not None]
    if not passed:
        return
    claims = [row for row in passed if row["claimed"]]
    before = sum(not row["first_right"] for row in passed)
    after = sum(not row["right"] for row in claims)
    lost = sum(row["first_right"] and not row["right"] for row in passed)
    print(f"\nUnder {arm}, the first program to pass is wrong in {before} of {len(passed)},")
    print(f"and a `solved` in {after} of {len(claims)}. Right answers lost by choosing: {lost}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path, help="a file of JSON lines, to create or resume")
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    parser.add_argument("--tokens", type=int, default=2000)
    parser.add_argument("--seconds", type=int, default=3600)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--first", type=int, help="only so many tasks of the half")
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=list(ARMS))
    parser.add_argument("--half", choices=["tuning", "held-out", "both"], default="both")
    options = parser.parse_args()
    rows = load(options.results)
    run(options, rows)
    for part in ("held-out", "tuning"):
        ours = [row for row in rows if row["half"] == part]
        kinds = [kind for kind in KINDS if any(row["kind"] == kind for row in ours)]
        for kind in kinds:
            of_kind = [row for row in ours if row["kind"] == kind]
            table(of_kind, f"{part} {kind}")
            pace(of_kind)
            in_time(of_kind)
        if len(kinds) > 1:
            table(ours, f"{part}, together")
        for arm in ("lats-edits", "lats"):
            choosing(ours, arm)


if __name__ == "__main__":
    main()
