"""The ``pytest-lats propose`` command."""

import argparse
import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_lats.errors import LatsError, SettingsError
from pytest_lats.github import render
from pytest_lats.github.client import ApiRefusal, GitHubClient
from pytest_lats.github.event import read_event
from pytest_lats.github.proposal import Proposal, proposal_of
from pytest_lats.github.publish import ACTIONS_LOGIN, NothingToPost, publish
from pytest_lats.github.text import SENTENCE, annotation, fence, line, shown
from pytest_lats.report.escaping import for_log
from pytest_lats.report.outputs import PATCH, check_output
from pytest_lats.report.reading import read_report
from pytest_lats.report.wording import task_name

_ANNOTATIONS = 10  # of each level in one step, which is all that GitHub shows
_SUMMARY_SPARE = 20_000  # bytes of the step summary that are left for the outcome or an error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report", type=Path, metavar="REPORT.json", help="from --lats-report")
    parser.add_argument(
        "--pull-request", action="store_true", help="open a pull request with the fix"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="print what would be posted, and post nothing"
    )
    parser.add_argument(
        "--patch",
        type=Path,
        metavar="FILE.patch",
        help="where the patch goes (default: proposal.patch, beside the report)",
    )
    parser.add_argument(
        "--login",
        metavar="NAME",
        help=f"who the token posts as (default: its user, or {ACTIONS_LOGIN})",
    )


def run(args: argparse.Namespace) -> int:
    try:
        _propose(args)
    except LatsError as error:
        # The message may quote the report, and it is about to be printed in a job's log.
        message = for_log(line(str(error), SENTENCE))
        if _in_actions():
            _print(annotation("error", message))
        _summarize("\n\npytest-lats stopped:\n\n" + fence(f"{message}\n", "text"))
        kind = SettingsError if isinstance(error, SettingsError) else LatsError
        raise kind(message) from None
    return 0


def _propose(args: argparse.Namespace) -> None:
    patch = args.patch or args.report.with_name("proposal.patch")
    if args.patch:
        _check_patch_path(args.patch)
    result = read_report(args.report)
    try:
        proposal = proposal_of(result)
    except LatsError:
        _save("", patch)
        _summarize("\n\n".join(render.notes(result)))
        raise
    _save(proposal.patch, patch)
    text = render.description(proposal)
    if proposal.changes:
        text = render.with_patch(text, proposal, patch.name, render.SUMMARY_LIMIT - _SUMMARY_SPARE)
    _summarize(text)
    if _in_actions():
        _annotate(proposal)
    try:
        outcome = _post(proposal, args, patch.name)
    except NothingToPost as silence:
        if not _in_actions() or (args.dry_run and not _token()):
            _log(f"{text}\n")
        outcome = f"Nothing was posted: {silence}."
    else:
        if args.dry_run:
            outcome = f"Dry run, so nothing was posted. A real run would say: {outcome}"
    _summarize("\n\n" + fence(f"{line(outcome, SENTENCE)}\n", "text"))
    _log(outcome)
    if proposal.changes:
        _log(f"The patch is in {patch}, for git apply at the repository's root.")


def _post(proposal: Proposal, args: argparse.Namespace, patch_name: str) -> str:
    token = _token()
    if not token:
        raise NothingToPost("GITHUB_TOKEN is not set")
    # There is no default address, so an Enterprise server's token never goes to github.com.
    for name in ("GITHUB_API_URL", "GITHUB_REPOSITORY", "GITHUB_EVENT_PATH"):
        if not os.environ.get(name):
            raise NothingToPost(f"{name} is not set, as it is in GitHub Actions")
    url = os.environ["GITHUB_API_URL"].strip()
    if not re.fullmatch(r"https?://[\w.-]+(:\d+)?[\w./-]*", url):
        raise SettingsError("GITHUB_API_URL must be an address such as https://HOST/api/v3.")
    if not re.fullmatch("[!-~]+", token):
        raise SettingsError("GITHUB_TOKEN holds spaces or other stray characters: set it again.")
    event = read_event(os.environ)
    if event is None:
        raise NothingToPost("this run is for no pull request or branch")
    rehearse = _rehearse if args.dry_run else None
    client = GitHubClient(url, os.environ["GITHUB_REPOSITORY"], token, rehearse=rehearse)
    try:
        return publish(
            proposal,
            event,
            client,
            login=args.login,
            pull_request=args.pull_request,
            patch_name=patch_name,
        )
    except ApiRefusal as error:
        if error.forbidden:
            raise NothingToPost(
                f"the token is read-only or lacks access ({error.detail})"
            ) from None
        raise


def _rehearse(request: str, body: Mapping[str, Any]) -> None:
    texts = ("body", "comments", "content")
    for part in (body, *body.get("comments", ())):
        fields = json.dumps({name: value for name, value in part.items() if name not in texts})
        _log(f"Would {request} {fields}" if part is body else f"With the suggestion {fields}")
        if "body" in part:
            _log(f"{part['body']}\n")


def _check_patch_path(path: Path) -> None:
    if path.suffix not in PATCH.suffixes:
        raise SettingsError(f"--patch must end in .patch or .diff, not {path.name!r}.")
    check_output(replace(PATCH, option="--patch"), path)


def _save(patch: str, path: Path) -> None:
    try:
        # What came with the report under this name may be a link, or an unchecked patch.
        path.unlink(missing_ok=True)
        if patch:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(patch.encode(errors="surrogateescape"))
    except OSError as error:
        raise LatsError(f"Cannot write {path} ({error.strerror}): pass another --patch.") from None


def _annotate(proposal: Proposal) -> None:
    edits = [(change.path, edit) for change in proposal.changes for edit in change.edits]
    for path, edit in edits[:_ANNOTATIONS]:
        if edit.start < edit.stop:
            first = edit.start + 1
            action = "replace these lines with" if edit.text else "delete these lines"
        else:
            first = max(1, edit.start)
            action = "after this line, add" if edit.start else "at the top, add"
        message = f"{render.title(proposal)}: {action}\n{edit.text}".replace("\r\n", "\n").rstrip()
        _print(annotation("notice", message, file=path, line=first, endLine=max(first, edit.stop)))
    warnings = [(task, f": {text}") for task in proposal.fixed for text in task.warnings]
    warnings += [(task, f" is {task.verdict}. {task.reason}") for task in proposal.unfixed]
    for task, text in warnings[:_ANNOTATIONS]:
        _print(annotation("warning", line(task_name(task) + text, SENTENCE)))


def _summarize(text: str) -> None:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(path).open("ab") as file:
            file.write(f"{text}\n".encode())
    except OSError as error:
        _log(f"Cannot write the step summary to {path} ({error.strerror}).")


def _token() -> str:
    return (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN", "")).strip()


def _in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _log(text: str) -> None:
    _print(for_log(shown(text)))


def _print(text: str) -> None:
    # The runner reads UTF-8, whatever encoding Python chose for the pipe.
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.buffer.flush()
