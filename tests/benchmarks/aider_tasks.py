"""aider with ``--auto-test``, on the first held-out tasks of the strategies benchmark.

aider is installed apart. It has no cap on tokens, so it runs to its own end: one try and up to
three more. It runs the model's code unconfined. Its rows join the strategies' file of results.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks import humaneval, strategies

TESTS = ["timeout", "10", sys.executable, "-B", "-m", "pytest", "-q", "--tb=short"]
QUIET = [
    *["--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-detect-urls"],
    *["--no-git", "--no-pretty", "--no-stream", "--no-suggest-shell-commands", "--yes-always"],
    "--max-chat-history-tokens=100000",  # a summary would be a request that it does not count
]
WINDOW, REPLY = 8192, 768


def attempt(task, options):
    model = f"openai/{options.model}"
    with tempfile.TemporaryDirectory() as home:
        folder, log = Path(home, "project"), Path(home, "events.jsonl")
        humaneval.write_project(folder, task, None, "example_test")
        # Without these it looks the model up on the web, and lets a reply fill the window.
        traits = {model: {"max_input_tokens": WINDOW, "litellm_provider": "openai", "mode": "chat"}}
        limits = [{"name": model, "extra_params": {"max_tokens": REPLY}}]
        Path(home, ".aider.model.metadata.json").write_text(json.dumps(traits))
        Path(home, ".aider.model.settings.yml").write_text(json.dumps(limits))
        started = time.monotonic()
        subprocess.run(
            [
                *[options.aider, *QUIET, f"--analytics-log={log}", f"--model={model}"],
                *[f"--openai-api-base={options.base_url}", "--openai-api-key=none"],
                *["--auto-test", f"--test-cmd={shlex.join(TESTS)}", "--read=test_solution.py"],
                f"--message=Write `{task['entry_point']}` in solution.py so that the tests pass.",
                "solution.py",
            ],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": home, "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
            stdin=subprocess.DEVNULL,
            check=True,
        )
        seconds = time.monotonic() - started
        claimed = not subprocess.run(TESTS, cwd=folder, capture_output=True).returncode
        source = Path(folder, "solution.py").read_text("utf-8")
        events = [json.loads(line) for line in log.read_text().splitlines()]
    sent = [event["properties"] for event in events if event["event"] == "message_send"]
    return {
        "task": task["task_id"],
        "half": strategies.half(task),
        "kind": "stubs",
        "arm": "aider",
        "claimed": claimed,
        "right": claimed and humaneval.passes_hidden(task, source),
        "tokens": sum(each["total_tokens"] for each in sent),
        "model_seconds": seconds,
        "source": source,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path, help="the file of the strategies benchmark")
    parser.add_argument("--aider", required=True, help="its command")
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--tasks", type=int, default=15)
    options = parser.parse_args()
    rows = strategies.load(options.results)
    done = {row["task"] for row in rows if row["arm"] == "aider"}
    tasks = strategies.tasks_of(options.data, "held-out")[: options.tasks]
    for task in tasks:
        if task["task_id"] not in done:
            strategies.keep(attempt(task, options), rows, options.results)
    chosen = {task["task_id"] for task in tasks}
    strategies.table(
        [row for row in rows if row["task"] in chosen and row["kind"] == "stubs"],
        "the tasks that aider ran",
    )


if __name__ == "__main__":
    main()
