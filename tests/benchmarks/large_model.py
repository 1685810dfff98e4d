"""Real changes through any server, by pytest-lats and by mini-swe-agent.

    python -m tests.benchmarks.large_model CHANGES RESULTS --model NAME --base-url URL [--mini PATH]
    python -m tests.benchmarks.large_model CHANGES RESULTS --read

Changes with an odd number are for tuning, and the even ones are held out. Results are appended to
a file of JSON lines, so a run resumes where it stopped. Passing tests do not show that a patch is
right: --read prints each one beside the maintainers'.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from pytest_lats.patch.diff import diff
from tests.benchmarks import mini_swe_agent, real_changes
from tests.benchmarks.strategies import keep, load
from tests.support.projects import run_pytest

# A reader behind a relay can be slow, so only the cap on tokens is left at its default.
SECONDS = 2400


def half(change):
    return "tuning" if int(change.rpartition("-")[2]) % 2 else "held-out"


def git(folder, *args):
    author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    done = subprocess.run(["git", *author, *args], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode(errors="replace")


def commit_all(folder):
    """One commit, so that the history gives nothing away."""
    git(folder, "init", "-q")
    Path(folder, ".git/info/exclude").write_text("__pycache__\n.*_cache\n.hypothesis\n.lats\n")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")


def answer(folder, args, environ, options, flags):
    """Let the chosen tool change the project. Returns what it did, and what that cost."""
    commit_all(folder)
    if options.mini:
        requests, tokens = mini_swe_agent.run(
            options.mini, folder, args, options.model, options.base_url, environ
        )
        found = {"tool": "mini-swe-agent", "requests": requests, "tokens": tokens}
    else:
        model = [f"--lats-model={options.model}", f"--lats-base-url={options.base_url}"]
        ours = ["--lats-fill", "--lats-apply", f"--lats-max-time={SECONDS}", *model, *flags]
        done = run_pytest(folder, *ours, *args, **environ)
        assert done.report, done.output
        usage = done.report["usage"]
        found = {
            "tool": "pytest-lats",
            "requests": usage["requests"],
            "tokens": usage["prompt_tokens"] + usage["completion_tokens"],
            "verdicts": done.verdicts,
            "output": done.output[done.output.find(" lats ") :],
        }
    git(folder, "add", "-A")
    return found | {"diff": git(folder, "diff", "--cached")}


def attempt(change, options, flags):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, change["package"])
        reference = real_changes.rebuild(change, folder)
        before = {path: (folder / path).read_bytes() for path in reference}
        row = answer(folder, change["args"], real_changes.environ(change, folder), options, flags)
        passes = real_changes.plain_pytest(change, folder).status == 0
    return row | {"id": change["id"], "passes": passes, "reference": diff(before, reference)}


def table(rows):
    print("| Half | Tool | Changes | Pass | Requests | Billed tokens | Median |\n" + "|---" * 7)
    for part, tool in sorted({(half(row["id"]), row["tool"]) for row in rows}):
        own = [row for row in rows if (half(row["id"]), row["tool"]) == (part, tool)]
        sums = [f"{sum(row[key] for row in own):,}" for key in ("passes", "requests", "tokens")]
        median = statistics.median(row["tokens"] for row in own)
        print(f"| {part} | {tool} | {len(own)} | {' | '.join(sums)} | {median:,.0f} |")


def read(rows):
    for change in dict.fromkeys(row["id"] for row in rows):
        own = [row for row in rows if row["id"] == change]
        print(f"===== {change}, by its maintainers\n{own[0]['reference']}")
        for row in own:
            cost = {key: row.get(key) for key in ("passes", "verdicts", "requests", "tokens")}
            print(f"===== {change}, by {row['tool']}: {json.dumps(cost)}\n{row['diff']}")


def add_tool_options(parser):
    parser.add_argument("--model")
    parser.add_argument("--base-url")
    parser.add_argument("--mini", help="mini-swe-agent's program, to run in place of ours")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes")
    parser.add_argument("results", type=Path)
    add_tool_options(parser)
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--only", nargs="+", default=())
    parser.add_argument("--read", action="store_true")
    options, flags = parser.parse_known_args()
    rows = load(options.results)
    tool = "mini-swe-agent" if options.mini else "pytest-lats"
    done = {row["id"] for row in rows if row["tool"] == tool}
    for change in real_changes.rows(options.changes, options.only):
        if options.model and half(change["id"]) == options.half and change["id"] not in done:
            keep(attempt(change, options, flags), rows, options.results)
    if options.read:
        read(rows)
    table(rows)


if __name__ == "__main__":
    main()
