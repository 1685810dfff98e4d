"""Reach: what the product can do with a right answer. No figure here is a solve rate.

    python -m tests.benchmarks.reach CHANGES.jsonl [--forms fence blocks diff] [--only ID ...]
    python -m tests.benchmarks.reach CHANGES.jsonl --read [--only ID ...]
    python -m tests.benchmarks.reach CHANGES.jsonl --bytes

A scripted model gives the maintainers' fix in each form, and the first prompt is searched for the
lines to change. With --read it makes up to two READ requests for any that are missing.
With --bytes nothing is run: each reply is read, and compared with the maintainers' files.
"""

import argparse
import difflib
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pytest_lats.errors import Rejected
from pytest_lats.patch.diff import diff
from pytest_lats.proposers.replies import read_patch
from tests.benchmarks import real_changes, reply_forms
from tests.support.projects import fill
from tests.support.server import ScriptedServer

FORMS = {
    "fence": reply_forms.as_fence,
    "blocks": reply_forms.as_blocks,
    "diff": reply_forms.as_diff,
}
READ_LINES = 300
CHARACTERS_A_TOKEN = 4


def answer(row, form, flags):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, row["package"])
        reference = real_changes.rebuild(row, folder)
        before = {path: (folder / path).read_bytes() for path in reference}
        reply = FORMS[form](before, reference)
        if reply is None:
            return Counter(inexpressible=1)
        started = time.monotonic()
        with ScriptedServer([reply]) as server:
            options = ["--lats-apply", "--lats-n=2", "--lats-iterations=1", *flags, *row["args"]]
            done = fill(folder, server, *options, **real_changes.environ(row, folder))
        assert done.report, done.output
        solved = done.status == 0 and set(done.verdicts) == {"solved"}
        plain = real_changes.plain_pytest(row, folder) if solved else None
    contradicted = solved and plain.status != 0
    tasks = done.report["tasks"]
    challenged = any(line.startswith("Challenged") for task in tasks for line in task["evidence"])
    seconds = time.monotonic() - started
    first = [*server.prompts, ""][0]
    shown = not missing_from(first, places_to_change(before, reference))
    print(f"{row['id']} {form}: {done.verdicts}, status {done.status}, {seconds:.0f} s", end="; ")
    print(f"{len(first) // CHARACTERS_A_TOKEN} tokens, shown {shown}", flush=True)
    for task in tasks:
        remarks = [*task["warnings"], *task["evidence"][1:]] if solved else [task["reason"]]
        print("".join(f"    {remark}\n" for remark in remarks), end="", flush=True)
    if contradicted:
        print(f"    Plain pytest contradicts it:\n{plain.output[-1500:]}", flush=True)
    if not solved:
        print(f"    {done.report['error']} {done.report['notes']}", flush=True)
    return Counter(
        tried=1,
        shown=shown,
        solved=solved,
        contradicted=contradicted,
        suspect="suspect" in done.verdicts,
        challenged=solved and challenged,
    )


def read_back(row, form):
    """What the reader makes of a form: "exact" gives the maintainers' very bytes."""
    with tempfile.TemporaryDirectory() as folder:
        reference = real_changes.rebuild(row, folder)
        before = {path: Path(folder, path).read_bytes() for path in reference}
    reply = FORMS[form](before, reference) or ""
    try:
        patch = read_patch(reply, cut=False, files=before, start=before, focus=(), check_path=str)
    except Rejected as refusal:
        print(f"{row['id']} {form}: {refusal}")
        return "refused"
    if patch.files == reference:
        return "exact"
    print(f"{row['id']} {form} differs:\n{diff(reference, {**before, **patch.files})}")
    return "differs"


def places_to_change(before, after):
    """For each hunk: its path, its lines, and the texts of which a prompt must show one."""
    for path, data in after.items():
        old, new = (side.decode().splitlines() for side in (before[path], data))
        for tag, start, end, _, _ in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
            if tag == "equal":
                continue
            texts = ["\n".join(old[start:end]).strip()]
            if not texts[0]:  # an insertion needs the code on one side of it
                above = "\n".join(old[:start]).rstrip().split("\n")[-2:]
                below = "\n".join(old[end:]).lstrip("\n").split("\n")[:2]
                texts = [text for side in (above, below) if (text := "\n".join(side).strip())]
            yield path, max(1, start - 4), end + 4, texts


def missing_from(prompt, places):
    return [place for place in places if not any(text in prompt for text in place[3])]


def requests_for(missing):
    ranges = []
    for path, first, last, _ in missing:
        if ranges and ranges[-1][0] == path and last - ranges[-1][1] < READ_LINES:
            ranges[-1][2] = last
        else:
            ranges.append([path, first, last])
    return [f"READ: {path}:{first}-{last}" for path, first, last in ranges]


def read(row):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, row["package"])
        reference = real_changes.rebuild(row, folder)
        before = {path: (folder / path).read_bytes() for path in reference}
        places = list(places_to_change(before, reference))

        def reply(prompt):
            wanted = requests_for(missing_from(prompt, places))[:2]
            return "\n".join(wanted) if wanted and len(server.requests) == 1 else "No idea."

        with ScriptedServer(reply) as server:
            options = ["--lats-strategy=greedy", "--lats-no-edits", *row["args"]]
            done = fill(folder, server, *options, **real_changes.environ(row, folder))
    if not server.prompts:
        print(f"{row['id']}: nothing was asked\n{done.output}", flush=True)
    prompts = [*server.prompts, "", ""]
    missing = missing_from(prompts[0], places)
    reached = not missing or not missing_from(prompts[1], places)
    tokens = len(prompts[0]) // CHARACTERS_A_TOKEN
    print(f"{row['id']}: {tokens} tokens, reached {reached}, {requests_for(missing)}", flush=True)
    return not missing, reached, tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--only", nargs="+", default=())
    parser.add_argument("--read", action="store_true")
    parser.add_argument("--bytes", action="store_true")
    parser.add_argument("--unlike", action="store_true", help="skip what reads back exactly")
    parser.add_argument("--jobs", type=int, default=2)
    given, flags = parser.parse_known_args()
    rows = real_changes.rows(given.changes, given.only)
    if given.bytes:
        for form in given.forms:
            print(f"{form}: {dict(Counter(read_back(row, form) for row in rows))}")
        return
    with ThreadPoolExecutor(given.jobs) as threads:
        if given.read:
            shown, reached, tokens = zip(*threads.map(read, rows), strict=True)
            print(f"Of {len(rows)}, the first prompt shows all of {sum(shown)}", end=", ")
            print(f"at a median of {statistics.median(tokens):.0f} tokens.")
            print(f"With two requests: {sum(reached)}.")
            return
        for form in given.forms:
            chosen = [row for row in rows if not (given.unlike and read_back(row, form) == "exact")]
            print(f"{form}: {len(rows) - len(chosen)} left out as exact", flush=True)
            futures = [threads.submit(answer, row, form, flags) for row in chosen]
            print(
                f"{form}: {dict(sum((each.result() for each in futures), Counter()))}", flush=True
            )


if __name__ == "__main__":
    main()
