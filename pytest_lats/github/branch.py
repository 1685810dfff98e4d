"""Read a commit's files, and open a pull request with the fix, with no checkout."""

import base64
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_lats.errors import LatsError
from pytest_lats.github import render
from pytest_lats.github.client import GitHubClient
from pytest_lats.github.proposal import Proposal

TRAILER = "Proposed-by: pytest-lats"
_FILE_MODES = ("100644", "100755")
_FOLDER_MODES = ("040000",)


@dataclass(frozen=True)
class RepositoryFile:
    content: bytes
    mode: str


def files_at(client: GitHubClient, commit: Any, paths: Iterable[str]) -> dict[str, RepositoryFile]:
    """Those of ``paths`` that exist in ``commit``."""

    # A folder at a time: a recursive listing is cut short in a large repository.
    @functools.cache
    def entries(tree: str) -> dict[str, Any]:
        return {entry["path"]: entry for entry in client.get(f"git/trees/{tree}")["tree"]}

    files = {}
    for path in paths:
        entry: Any = commit["tree"]
        names = path.split("/")
        for depth, name in enumerate(names, 1):
            entry = entries(entry["sha"]).get(name)
            if entry is None:
                break
            modes = _FILE_MODES if depth == len(names) else _FOLDER_MODES
            if entry["mode"] not in modes:
                raise LatsError(
                    f"The fix changes {path!r}, which is no plain file of this repository "
                    "(a link or a submodule): apply it by hand where that file lives."
                )
        if entry:
            blob = client.get(f"git/blobs/{entry['sha']}")
            files[path] = RepositoryFile(base64.b64decode(blob["content"]), entry["mode"])
    return files


def open_pull(
    client: GitHubClient,
    proposal: Proposal,
    base: str,
    commit: Any,
    files: Mapping[str, RepositoryFile],
    text: str,
) -> str:
    """Commit ``files`` on top of ``commit``, propose that to ``base``, and say what happened."""
    # To git a branch is a file, so none can lie under a user's branch named `pytest-lats`.
    start = "pytest-lats-" if client.find("git/ref/heads/pytest-lats") else "pytest-lats/"
    branch = f"{start}{base.replace('/', '-')[:100]}-{render.digest(base, proposal.prefix)}"
    ref = client.find(f"git/ref/heads/{branch}")
    tip = client.get(f"git/commits/{ref['object']['sha']}") if ref else None
    if tip and not tip["message"].rstrip().endswith(_signature(tip["tree"]["sha"])):
        return f"Someone has worked on the branch {branch}, so it was left alone."
    entries = [_entry(client, path, file) for path, file in files.items()]
    tree = client.write("POST", "git/trees", base_tree=commit["tree"]["sha"], tree=entries)["sha"]
    owner = client.repository.partition("/")[0]
    pulls = list(client.each("pulls", head=f"{owner}:{branch}", base=base, state="all"))
    current = next((pull for pull in pulls if pull["state"] == "open"), None)
    title = render.title(proposal)
    parents = [commit["sha"]]
    if tip and tip["tree"]["sha"] == tree and [p["sha"] for p in tip["parents"]] == parents:
        if not current and any(pull["head"]["sha"] == tip["sha"] for pull in pulls):
            return "A pull request with this very fix was closed, so no other was opened."
    else:
        message = f"{title}\n\n{_signature(tree)}"
        made = client.write("POST", "git/commits", message=message, tree=tree, parents=parents)
        sha = made["sha"]
        if tip:
            client.write("PATCH", f"git/refs/heads/{branch}", sha=sha, force=True)
        else:
            client.write("POST", "git/refs", ref=f"refs/heads/{branch}", sha=sha)
    if current is None:
        current = client.write("POST", "pulls", title=title, body=text, head=branch, base=base)
    elif (current["title"], current["body"]) != (title, text):
        client.write("PATCH", f"pulls/{current['number']}", title=title, body=text)
    return f"The fix is in a pull request: {current['html_url']}"


def _signature(tree: str) -> str:
    # An amended commit keeps its message. The tree's hash tells that it is no longer the bot's.
    return f"Tree: {tree}\n{TRAILER}"


def _entry(client: GitHubClient, path: str, file: RepositoryFile) -> dict[str, str]:
    content = base64.b64encode(file.content).decode()
    blob = client.write("POST", "git/blobs", content=content, encoding="base64")
    return {"path": path, "mode": file.mode, "type": "blob", "sha": blob["sha"]}
