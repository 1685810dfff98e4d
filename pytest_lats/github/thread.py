"""The bot's posts on one pull request, which each run brings up to date.

A post is known by its author and by the marker on its first line. A run edits those that it can use
again and withdraws the others, so the open suggestions always add up to one verified patch.
"""

from collections.abc import Sequence
from typing import Any

from pytest_lats.github.client import GitHubClient
from pytest_lats.github.suggestions import Suggestion
from pytest_lats.github.text import fence

_WITHDRAWN = "pytest-lats has withdrawn this proposal: a later run replaced it or had no fix."
_REPLACED = f"{_WITHDRAWN} Any suggestion still open here is part of the latest fix."


class BotPosts:
    def __init__(
        self, client: GitHubClient, number: int, login: str, marker: str, head: str
    ) -> None:
        def own(path: str) -> list[Any]:
            # Anyone can copy the marker, and other tools post under the same login.
            return [
                item
                for item in client.each(path)
                if (item["user"] or {}).get("login", "").lower() == login.lower()
                and (item["body"] or "").startswith(marker)
            ]

        self._client, self._number, self._marker, self._head = client, number, marker, head
        self._comments = own(f"issues/{number}/comments")
        self._reviews = own(f"pulls/{number}/reviews")
        # An outdated suggestion has no line, and GitHub does not offer to commit it.
        self._inline = [item for item in own(f"pulls/{number}/comments") if item.get("line")]

    def comment(self, text: str) -> str:
        """Say ``text`` in the bot's one comment, and return its address."""
        kept = self._comments[-1:]
        if kept:
            posted = self._edit("PATCH", "issues/comments", kept[0], text)
        else:
            path = f"issues/{self._number}/comments"
            posted = self._client.write("POST", path, body=self._marker + text)
        self._withdraw(kept)
        return str(posted["html_url"])

    def review(self, text: str, suggestions: Sequence[Suggestion]) -> str:
        """Make ``suggestions`` the bot's only open ones, and return the review's address."""
        places = {(c["path"], c.get("start_line") or c["line"], c["line"]): c for c in self._inline}
        kept, new = [], []
        for suggestion in suggestions:
            body = fence(suggestion.text, "suggestion")
            if old := places.get((suggestion.path, suggestion.first, suggestion.last)):
                self._edit("PATCH", "pulls/comments", old, body)
                kept.append(old)
            else:
                new.append({**_anchor(suggestion), "body": self._marker + body})
        path = f"pulls/{self._number}/reviews"
        if new or not self._reviews:
            body = self._marker + text
            posted = self._client.write(
                "POST", path, commit_id=self._head, event="COMMENT", body=body, comments=new
            )
        else:
            kept.append(self._reviews[-1])
            posted = self._edit("PUT", path, kept[-1], text)
        self._withdraw(kept)
        return str(posted["html_url"])

    def retire(self) -> None:
        """Withdraw a proposal for an earlier commit.

        One for this commit stands: a search that found nothing does not unverify it.
        """
        if not any(self._head in item["body"] for item in (*self._comments, *self._reviews)):
            self._withdraw([])

    def _withdraw(self, kept: Sequence[Any]) -> None:
        # Edited and not deleted, so that replies keep their place.
        for method, path, items in (
            ("PATCH", "issues/comments", self._comments),
            ("PUT", f"pulls/{self._number}/reviews", self._reviews),
            ("PATCH", "pulls/comments", self._inline),
        ):
            for item in items:
                if item not in kept:
                    self._edit(method, path, item, _REPLACED if method == "PUT" else _WITHDRAWN)

    def _edit(self, method: str, path: str, item: Any, text: str) -> Any:
        if item["body"] == self._marker + text:
            return item
        return self._client.write(method, f"{path}/{item['id']}", body=self._marker + text)


def _anchor(suggestion: Suggestion) -> dict[str, object]:
    anchor = {"path": suggestion.path, "line": suggestion.last, "side": "RIGHT"}
    if suggestion.first < suggestion.last:
        anchor |= {"start_line": suggestion.first, "start_side": "RIGHT"}
    return anchor
