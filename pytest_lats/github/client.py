"""The little of GitHub's REST API that the bot needs, within its rate limits."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from email.message import Message
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener

from pytest_lats.errors import LatsError
from pytest_lats.github.text import line

MAX_WAIT = 300  # seconds that one run may wait for rate limits; a CI job is billed as it waits
MAX_PAGES = 100  # of 100 items. GitHub itself lists at most 3,000 files of a pull request
_TIMEOUT = 30  # seconds; GitHub itself gives up on a request after 10
_RETRIES = 2  # of a read that met a server's error, which is most often gone a second later
_WRITES_A_MINUTE = 80  # GitHub's secondary limit on requests that make content


class ApiRefusal(LatsError):
    """GitHub answered with an error other than a rate limit."""

    def __init__(self, status: int, request: str, detail: str) -> None:
        if status in (401, 403, 404):
            remedy = "check GITHUB_TOKEN and its permissions"
        elif status >= 500:
            remedy = "run the job again"
        elif status < 400:
            remedy = "check GITHUB_API_URL and GITHUB_REPOSITORY"
        else:
            remedy = "apply the patch file by hand"
        super().__init__(f"GitHub answered {status} to {request} ({detail}): {remedy}.")
        self.status = status
        self.detail = detail

    @property
    def forbidden(self) -> bool:
        return self.status in (403, 404)  # 404 hides what a token may not see


class _StayPut(HTTPRedirectHandler):
    def redirect_request(self, *args: object, **kwargs: object) -> None:
        """Follow no redirect: urllib would take the token along to any host."""


class GitHubClient:
    """A path that starts with / is from the API's root. Any other is within the repository.

    With ``rehearse``, each write goes to that function and not to GitHub.
    """

    def __init__(
        self,
        url: str,
        repository: str,
        token: str,
        *,
        rehearse: Callable[[str, Mapping[str, Any]], None] | None = None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.repository = repository
        self._url = url.rstrip("/")
        self._token = token
        self._rehearse = rehearse
        self._sleep = sleep
        self._opener = build_opener(_StayPut)
        self._waited = 0.0
        self._writes: deque[float] = deque(maxlen=_WRITES_A_MINUTE)

    def get(self, path: str) -> Any:
        return self._send("GET", self._place(path))[0]

    def find(self, path: str) -> Any:
        """Like ``get``, but None for what does not exist."""
        try:
            return self.get(path)
        except ApiRefusal as error:
            if error.status == 404:
                return None
            raise

    def each(self, path: str, **query: str) -> Iterator[Any]:
        for page in range(1, MAX_PAGES + 1):
            search = urlencode({**query, "per_page": 100, "page": page})
            items, headers = self._send("GET", f"{self._place(path)}?{search}")
            yield from items
            if 'rel="next"' not in headers.get("link", ""):
                return
        raise LatsError(f"GitHub lists over {MAX_PAGES} pages of {path}: use the patch file.")

    def write(self, method: str, path: str, **body: object) -> Any:
        if self._rehearse:
            self._rehearse(f"{method} {self._place(path)}", body)
            return {"sha": "(new)", "html_url": "(its address)"}
        if len(self._writes) == _WRITES_A_MINUTE:
            self._sleep(max(0, self._writes[0] + 60 - time.monotonic()))
        self._writes.append(time.monotonic())
        return self._send(method, self._place(path), json.dumps(body).encode())[0]

    def _place(self, path: str) -> str:
        return quote(path if path.startswith("/") else f"/repos/{self.repository}/{path}")

    def _send(self, method: str, place: str, data: bytes | None = None) -> tuple[Any, Message]:
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "User-Agent": "pytest-lats",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        request = Request(self._url + place, data, headers, method=method)
        attempt = 0
        while True:
            try:
                with self._opener.open(request, timeout=_TIMEOUT) as response:
                    return json.load(response), response.headers
            except HTTPError as error:
                detail = _detail(error)
                wait = _rate_limit(error, detail, attempt)
                if wait is not None:
                    self._wait(wait)
                # A write that ended in a server's error may have happened, so it is not repeated.
                elif error.code >= 500 and method == "GET" and attempt < _RETRIES:
                    self._sleep(2**attempt)
                else:
                    raise ApiRefusal(error.code, f"{method} {place}", detail) from None
            except (OSError, HTTPException, ValueError) as error:
                raise LatsError(
                    f"GitHub's API did not answer ({line(str(error))}): check GITHUB_API_URL."
                ) from None
            attempt += 1

    def _wait(self, seconds: float) -> None:
        self._waited += seconds
        if self._waited > MAX_WAIT:
            raise LatsError(f"GitHub's rate limit is spent: run the job again in {seconds:.0f} s.")
        self._sleep(seconds)


def _detail(error: HTTPError) -> str:
    with error:
        try:
            answer = json.load(error)
            return line(f"{answer['message']} {answer.get('errors', '')}")
        except (OSError, HTTPException, ValueError, KeyError, TypeError):
            return line(error.reason)


def _rate_limit(error: HTTPError, detail: str, attempt: int) -> float | None:
    """How long to wait, or None where this is no rate limit. A read-only token gets 403 too."""
    if error.code not in (403, 429):
        return None
    after, reset = (error.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        return max(1, int(after))
    if error.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(1, int(reset) - time.time() + 1)
    if error.code == 429 or "rate limit" in detail.lower():
        return 60 * 2.0**attempt  # as GitHub asks, where it gives no time
    return None
