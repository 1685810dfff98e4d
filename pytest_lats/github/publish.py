"""Decide whether, where and in what form a proposal is posted.

Nothing is posted unless the commit that was tested is still the head. The forms are then tried in
turn: a pull request if one was asked for, suggestions, and a comment, which can hold any patch.
"""

from typing import Any

from pytest_lats.errors import LatsError
from pytest_lats.github import render
from pytest_lats.github.branch import TRAILER, RepositoryFile, files_at, open_pull
from pytest_lats.github.client import ApiRefusal, GitHubClient
from pytest_lats.github.event import WorkflowEvent
from pytest_lats.github.proposal import Proposal
from pytest_lats.github.suggestions import Suggestion, suggest, undoes
from pytest_lats.github.thread import BotPosts
from pytest_lats.patch.diff import patched
from pytest_lats.phrases import count
from pytest_lats.redact import redact

MAX_SUGGESTIONS = 20  # each takes a click to batch; with more, one command is less work
ACTIONS_LOGIN = "github-actions[bot]"


class NothingToPost(Exception):
    """A good reason to post nothing."""


def publish(
    proposal: Proposal,
    event: WorkflowEvent,
    client: GitHubClient,
    *,
    login: str | None,
    pull_request: bool,
    patch_name: str,
) -> str:
    """Post ``proposal``, and say in a sentence or two what was done."""
    number = event.number or _find_pull(client, event)
    if number is None and not (pull_request and proposal.changes):
        hint = "; --pull-request opens one" if proposal.changes else ""
        raise NothingToPost(f"no open pull request has this commit as its head{hint}")
    _require_head(client, event, number)
    commit = client.get(f"git/commits/{event.head}")
    login = login or _login(client)
    if _is_own(commit, login):
        raise NothingToPost("the head commit is the bot's own")
    tested = _tested(client, proposal, event)
    marker = render.marker(proposal)
    if number and not proposal.changes:
        BotPosts(client, number, login, marker, event.head).retire()
        raise NothingToPost("there is no fix to propose")

    before = files_at(client, commit, (change.path for change in proposal.changes))
    after = _after(proposal, before)
    if after is None:
        if not proposal.result.git or proposal.result.git.head == event.head:
            raise NothingToPost(
                "the patch does not fit the head commit, so test an unchanged checkout"
            )
        tested += " The patch fits that merge only, so merge the base branch before applying it."
    text = render.description(proposal, tested)
    listed = client.each(f"pulls/{number}/files") if number and after else ()
    diffs = {file["filename"]: file.get("patch", "") for file in listed}
    undone = _undone(diffs, before, after or {})
    if undone:
        text += f"\n\n{render.dilemma(undone)}"

    done = ""
    if pull_request:
        obstacle = _obstacle(proposal, event, client.repository, fits=after is not None)
        if undone:
            obstacle = "the fix undoes the pull request's own change"
        if after is not None and not obstacle:
            try:
                return open_pull(client, proposal, event.branch, commit, after, marker + text)
            except ApiRefusal as error:
                if not error.forbidden or number is None:
                    raise
                obstacle = f"GitHub refused ({error.detail})"
        if number is None:
            raise NothingToPost(obstacle)
        done = f"No pull request was opened: {obstacle}. "
    assert number is not None

    thread = BotPosts(client, number, login, marker, event.head)
    suggestions = _suggestions(diffs, proposal, before) if after and not undone else []
    _require_head(client, event, number)  # the listings took time, and follow the newest head
    if suggestions:
        try:
            address = thread.review(f"{text}\n\n{_how(suggestions)}", suggestions)
            return f"{done}The fix is in {count(len(suggestions), 'suggestion')}: {address}"
        except ApiRefusal as error:
            if error.status != 422:
                raise
    text = render.with_patch(text, proposal, patch_name, render.COMMENT_LIMIT - len(marker))
    return f"{done}The fix is in a comment: {thread.comment(text)}"


def _find_pull(client: GitHubClient, event: WorkflowEvent) -> int | None:
    # A workflow_run event lists no pull request from a fork.
    owner = event.origin.partition("/")[0]
    for pull in client.each("pulls", head=f"{owner}:{event.branch}", state="open"):
        head = pull["head"]
        if head["sha"] == event.head and (head["repo"] or {}).get("full_name") == event.origin:
            return int(pull["number"])
    return None


def _require_head(client: GitHubClient, event: WorkflowEvent, number: int | None) -> None:
    if number is not None:
        pull = client.get(f"pulls/{number}")
        if pull["state"] != "open":
            raise NothingToPost("the pull request is closed")
        head = pull["head"]["sha"]
    elif event.origin != client.repository:
        raise NothingToPost("the commit is in a fork, and heads no open pull request")
    else:
        ref = client.find(f"git/ref/heads/{event.branch}")
        head = ref and ref["object"]["sha"]
    if head != event.head:
        raise NothingToPost("the head has moved on since the tests ran")


def _login(client: GitHubClient) -> str:
    try:
        return str(client.get("/user")["login"])
    except ApiRefusal as error:
        if not error.forbidden:
            raise
        return ACTIONS_LOGIN  # a workflow's token may not ask who it is


def _is_own(commit: Any, login: str) -> bool:
    # With a personal token the login is a person's, and so are the commits made under it.
    by_bot = login.endswith("[bot]") and commit["author"]["name"] == login
    return bool(by_bot or commit["message"].rstrip().endswith(TRAILER))


def _tested(client: GitHubClient, proposal: Proposal, event: WorkflowEvent) -> str:
    git = proposal.result.git
    if git is None or git.head == event.head:
        return f"Tested on {event.head}."
    # On pull_request, the default checkout is a merge of the head into the base.
    merge = client.find(f"git/commits/{git.head}")
    if not merge or [parent["sha"] for parent in merge["parents"]][1:] != [event.head]:
        raise NothingToPost("the head has moved on, or the report is for another commit")
    return f"Tested on the merge of {event.head} into the base branch."


def _after(
    proposal: Proposal, before: dict[str, RepositoryFile]
) -> dict[str, RepositoryFile] | None:
    """Each changed file as the fix leaves it, or None where the patch does not fit."""
    try:
        contents = patched({path: file.content for path, file in before.items()}, proposal.patch)
    except LatsError:
        return None
    modes = {path: file.mode for path, file in before.items()}
    return {
        change.path: RepositoryFile(contents[change.path], modes.get(change.path, "100644"))
        for change in proposal.changes
    }


def _obstacle(proposal: Proposal, event: WorkflowEvent, repository: str, *, fits: bool) -> str:
    """Why no pull request can be opened, if there is a reason."""
    if event.origin != repository:
        return "the branch is in a fork"
    if not fits:
        return "the patch fits the merge commit only"
    added = "".join(edit.text for change in proposal.changes for edit in change.edits)
    return "the fix holds what looks like a secret" if redact(added) != added else ""


def _undone(
    diffs: dict[str, str], before: dict[str, RepositoryFile], after: dict[str, RepositoryFile]
) -> list[str]:
    """The files in which the fix undoes the pull request. A shallow clone's report cannot tell."""
    both = sorted(diffs.keys() & before.keys() & after.keys())
    return [path for path in both if undoes(diffs[path], before[path].content, after[path].content)]


def _suggestions(
    diffs: dict[str, str], proposal: Proposal, before: dict[str, RepositoryFile]
) -> list[Suggestion]:
    """Suggestions for the whole fix, or none: half of a fix was never verified."""
    found: list[Suggestion] = []
    for change in proposal.changes:
        file = before.get(change.path)
        if file is None:  # a suggestion cannot create a file
            return []
        for_file = suggest(change, file.content, diffs.get(change.path, ""))
        if not for_file:
            return []
        found += for_file
    return found if len(found) <= MAX_SUGGESTIONS else []


def _how(suggestions: list[Suggestion]) -> str:
    if len(suggestions) == 1:
        return "Commit the suggestion to accept the fix."
    return (
        f"The {len(suggestions)} open suggestions were verified together: under **Files changed**, "
        "add them all to a batch and commit it."
    )
