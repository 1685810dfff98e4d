"""Requests to one server, through the openai package."""

import contextlib
import importlib
import json
import socket
import threading
import time
from collections.abc import Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import openai

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.chat import answers
from pytest_lats.llm.chat.answers import Completion, TransientFault
from pytest_lats.llm.chat.dialect import ChatRequest
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.chat.providers import OPENAI

if TYPE_CHECKING:
    import httpx2 as http
else:
    # The library that openai's Timeout is from: httpx, or httpx2 under newer releases. To require
    # either of them would move a project's pins.
    http = importlib.import_module(openai.Timeout.as_dict.__module__.partition(".")[0])

MAX_REPLY_BYTES = 2 * 2**20
_QUICK = 5.0  # seconds to connect, or to answer a question that needs no model
# The package reads the last one back from the request.
_KEPT_HEADERS = {"host", "content-length", "content-type", "x-stainless-raw-response"}


class RequestSocket:
    """A server stops generating when another thread hangs it up."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._hung_up = False

    def trace(self, event: str, info: Mapping[str, Any]) -> None:
        """The HTTP library calls this at each step of the request."""
        if not event.endswith("connect_tcp.complete"):
            return
        with self._lock:
            # A duplicate, because TLS takes the original over.
            self._socket = info["return_value"].get_extra_info("socket").dup()
        if self._hung_up:
            self.hang_up()

    def hang_up(self) -> None:
        with self._lock:
            self._hung_up = True
            if self._socket:
                with self._socket, contextlib.suppress(OSError):  # the server may have hung up
                    self._socket.shutdown(socket.SHUT_RDWR)
                self._socket = None


# The openai package has no way to hand a value to the request that it builds.
_connection: ContextVar[RequestSocket | None] = ContextVar("connection", default=None)


class ChatClient:
    """It keeps no connection between requests, so it has nothing to close."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._reached = False
        try:
            self._http = http.Client(
                # Neither a proxy nor a redirect may take code to a host that the user did not name.
                trust_env=not endpoint.loopback,
                follow_redirects=False,
                limits=http.Limits(max_keepalive_connections=0),
                event_hooks={"request": [self._prepare], "response": [self._read_within_limit]},
            )
            self._openai = openai.OpenAI(
                base_url=endpoint.url,
                api_key=endpoint.key or "none",
                max_retries=0,
                http_client=self._http,
            )
        except (ImportError, OSError, ValueError, http.InvalidURL) as error:
            raise Stop(
                StopReason.MODEL_ERROR,
                f"No connection to {endpoint.address} can be set up ({self._describe(error)}); "
                "check --lats-base-url and the proxy and certificate variables.",
            ) from None

    def complete(
        self, request: ChatRequest, timeout: float, connection: RequestSocket
    ) -> Completion:
        token = _connection.set(connection)
        try:
            # The package's own parser takes an error or HTML inside a 200 for a completion.
            response = self._openai.chat.completions.with_raw_response.create(
                model=self.endpoint.model,
                messages=request.messages,
                extra_body=request.parameters,  # an older release does not know them all by name
                timeout=http.Timeout(timeout, connect=_QUICK),
            ).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            raise self._unanswered(error.__cause__ or error) from None
        except http.HTTPError as error:
            raise self._unanswered(error) from None
        finally:
            _connection.reset(token)
        return answers.read(response.status_code, response.headers, response.content, self.endpoint)

    def page(self, url: str, question: object = None) -> Any:
        """The JSON at ``url``, or None from a server that has no such page."""
        try:
            method = "POST" if question else "GET"
            response = self._http.request(method, url, json=question, timeout=_QUICK)
            if response.status_code == 503 and b"Loading model" in response.content:
                raise TransientFault("a model that is still loading", tries=8)
            return json.loads(response.content) if response.is_success else None
        except (http.ConnectError, http.ConnectTimeout) as error:
            raise self._unanswered(error) from None
        except (http.HTTPError, ValueError):
            return None

    def _prepare(self, request: http.Request) -> None:
        # The package adds OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and more, whatever the server.
        if self.endpoint.provider is not OPENAI:
            for name in set(request.headers) - _KEPT_HEADERS:
                del request.headers[name]
            request.headers.update({"accept": "application/json", "user-agent": "pytest-lats"})
        if self.endpoint.key:
            request.headers["authorization"] = f"Bearer {self.endpoint.key}"
        connection = _connection.get()
        if connection:
            request.extensions["trace"] = connection.trace

    def _read_within_limit(self, response: http.Response) -> None:
        self._reached = True
        assert isinstance(response.stream, http.SyncByteStream)
        # A server that sends a space now and then would never trip the timeout of one read.
        deadline = time.monotonic() + response.request.extensions["timeout"]["read"]
        body = bytearray()
        try:
            for chunk in response.stream:
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise http.ReadError("an answer over the limit of 2 MB")
                if time.monotonic() > deadline:
                    raise http.ReadTimeout("timed out")
        finally:
            response.stream.close()
        response.stream = http.ByteStream(bytes(body))

    def _unanswered(self, error: BaseException) -> TransientFault:
        if isinstance(error, http.ConnectError | http.ConnectTimeout | http.ProxyError):
            what = f"no connection ({self._describe(error)}; is it running at --lats-base-url?)"
            return TransientFault(what, tries=6 if self._reached else 3)
        if isinstance(error, http.TimeoutException):
            return TransientFault("no answer in time", tries=3, billable=True)
        return TransientFault(self._describe(error), tries=3, billable=True)

    def _describe(self, error: BaseException) -> str:
        return answers.one_line(str(error) or type(error).__name__, self.endpoint)
