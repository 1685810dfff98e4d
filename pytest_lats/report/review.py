"""``--lats-review``: ask about each change before it is applied."""

import select
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pytest_lats.patch.unified import read_diff
from pytest_lats.phrases import count
from pytest_lats.report import lines, summary
from pytest_lats.report.lines import Line
from pytest_lats.report.terminal import Display, plain
from pytest_lats.result import Question, TaskKind, TaskResult

_LABELS = {"a": "[a]pply", "s": "[s]kip", "n": "[n]ext candidate", "q": "[q]uit"}
_LABELS |= {"p": "[p]ick hunks", "1": "[1]", "2": "[2]"}
_WORDS = {"apply": "a", "y": "a", "yes": "a", "skip": "s", "no": "s", "next": "n", "quit": "q"}
_POLL_SECONDS = 0.1  # so that Ctrl-C seems to act at once


def has_terminal() -> bool:
    """Whether someone can see a question and answer it. Suspend capture, stdin's too, first."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def is_offered(task: TaskResult) -> bool:
    """A suspect patch is offered only where one answer of the user's would settle it."""
    return bool(task.diff) and (task.is_in_patch or task.question is not None)


def choose(display: Display, tasks: Sequence[TaskResult]) -> dict[int, str]:
    """The diffs that the user accepts, by the index of their task."""
    display.end_progress()
    changes = [(at, task) for at, task in enumerate(tasks) if is_offered(task)]
    accepted = {}
    try:
        for number, (at, task) in enumerate(changes, 1):
            title = f" change {number} of {len(changes)} ".center(lines.width(), "-")
            _show(display, [Line(), Line(title, "bold"), *summary.heading(task)])
            diff = _settle(display, task, task.question) if task.question else _pick(display, task)
            if diff:
                accepted[at] = diff
    except (EOFError, KeyboardInterrupt):
        ended = f"Review ended with {count(len(accepted), 'change')} accepted."
        _show(display, [Line(), Line(ended)])
    return accepted


def _settle(display: Display, task: TaskResult, question: Question) -> str | None:
    shown = [Line(), *lines.prose(f"Which result is right for {question.call}?", 2, style="bold")]
    diffs = {"1": task.diff, "2": question.other_diff}
    for key, result in (("1", question.result), ("2", question.other_result)):
        shown += [Line(), *lines.prose(f"[{key}] It {result}, with this change:", 2, hang=4)]
        shown += lines.diff(diffs[key], indent=6)
    shown += [Line(), *lines.prose("Your choice is applied. Skip if neither is right.", 2)]
    _show(display, shown)
    return diffs.get(_ask("12sq"))


def _pick(display: Display, task: TaskResult) -> str | None:
    diffs = list(dict.fromkeys((task.diff, *task.alternatives)))
    at = 0
    while True:
        _show(display, _candidate(task, diffs, at))
        keys = "as"
        if len(diffs) > 1:
            keys += "n"
        hunks = sum(len(file.hunks) for file in read_diff(diffs[at]))
        if hunks > 1 and task.kind != TaskKind.SUITE:  # its two are the tests and their imports
            keys += "p"
        answer = _ask(f"{keys}q")
        if answer == "p":
            return _pick_hunks(display, diffs[at])
        if answer != "n":
            return diffs[at] if answer == "a" else None
        at = (at + 1) % len(diffs)


def _pick_hunks(display: Display, diff: str) -> str:
    """Tests specify a change only in part, so which lines to drop is for the user to say."""
    kept = []
    for file in read_diff(diff):
        hunks = []
        for hunk in file.hunks:
            _show(display, [Line(), *lines.diff(str(replace(file, hunks=(hunk,)))), Line()])
            if _ask("asq") == "a":
                hunks.append(hunk)
        if hunks or not file.hunks or file.is_move:
            kept.append(str(replace(file, hunks=tuple(hunks))))
    return "".join(kept)


def _candidate(task: TaskResult, diffs: Sequence[str], at: int) -> Iterator[Line]:
    if len(diffs) > 1:
        yield Line()
        yield Line(f"  Candidate {at + 1} of {len(diffs)}", "bold")
    if at == 0:
        yield from summary.grounds(task)
    else:
        caution = (
            "It passed this task's tests. The evidence and warnings for candidate 1 do not cover "
            "it; it is verified before anything is written."
        )
        yield from lines.prose(caution, 2, style="yellow")
    yield Line()
    yield from lines.diff(diffs[at])
    yield Line()


def _ask(keys: str) -> str:
    """Which of the ``keys`` the user types. Raises EOFError if they quit."""
    print(f"{', '.join(_LABELS[key] for key in keys)}? ", end="", flush=True)
    while typed := _typed_line():
        word = typed.decode(errors="replace").strip().lower()
        key = _WORDS.get(word, word)
        if key == "q":
            break
        if key in set(keys):
            return key
        print(f"Type one of {', '.join(keys)}: ", end="", flush=True)
    raise EOFError


def _typed_line() -> bytes:
    """Bytes, because a stray one that is not UTF-8 is only a wrong answer."""
    # A Ctrl-C that comes just before a read, or goes to another thread, does not end that read.
    # Windows cannot select on a console.
    while sys.platform != "win32" and not select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
        pass
    return sys.stdin.buffer.readline()


def _show(display: Display, shown: Iterable[Line]) -> None:
    if display.silent:  # under -p no:terminal, nobody should be asked about an unseen change
        print("\n".join(plain(line.text) for line in shown), flush=True)
    else:
        display.show(shown)
