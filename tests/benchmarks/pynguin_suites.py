"""Pynguin on the tasks of `tests.benchmarks.suites`, graded in the same way.

    python -m tests.benchmarks.pynguin_suites HUMANEVALPACK.jsonl FOLDER --pynguin VENV/bin/pynguin

Pynguin needs an older pytest, so install it in an environment of its own. It runs the tasks'
functions unconfined, in a temporary folder. The seconds limit only its search: making assertions
and minimising come on top. Its settings are the defaults, except `--no-xfail`, which its help
recommends for catching mutants.
"""

import contextlib
import os
import signal
import subprocess

from tests.benchmarks.suites import limit_memory, measure, parser


def run_pynguin(command, folder, seconds):
    process = subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, "PYNGUIN_DANGER_AWARE": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=limit_memory,
    )
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--pynguin", default="pynguin", help="the program to run")
    options = arguments.parse_args()

    def generate(task, folder):
        command = [
            *(options.pynguin, "--project-path", ".", "--module-name", "subject"),
            *("--output-path", "out", "--seed", "0", "--no-xfail", "True"),
            *("--maximum-search-time", str(options.seconds)),
        ]
        run_pynguin(command, folder, options.seconds * 5)
        return "".join(path.read_text("utf-8") for path in folder.glob("out/test_subject.py"))

    measure(options, generate)


if __name__ == "__main__":
    main()
