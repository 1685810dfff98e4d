"""Requests to one server, through the openai package."""

import importlib
import json
import re
from contextlib import closing
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import openai

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.chat import answers
from pytest_lats.llm.chat.answers import Completion, TransientFault
from pytest_lats.llm.chat.connection import Connection
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.chat.providers import OPENAI
from pytest_lats.llm.output import quoted

if TYPE_CHECKING:
    import httpx2 as http
else:
    # The library that openai's Timeout is from: httpx, or httpx2 under newer releases. To require
    # either of them would move a project's pins.
    http = importlib.import_module(openai.Timeout.as_dict.__module__.partition(".")[0])

# Far over any real answer. A stream wraps each token in some 300 bytes of JSON.
_MOST_MEGABYTES, _MOST_STREAMED_MEGABYTES = 2, 64
_QUICK = 5.0  # seconds to connect, or to answer a question that needs no model
# The package reads the last one back from the request.
_KEPT_HEADERS = {"host", "content-length", "content-type", "x-stainless-raw-response"}
# Text of a reply or of its thinking. A stream opens with an empty piece, before hidden thinking.
_PROGRESS = re.compile(rb'"(content|reasoning|reasoning_content)":\s*("[^"]|\[)')

# The openai package has no way to hand a value to the request that it builds.
_connection: ContextVar[Connection] = ContextVar("connection")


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
                event_hooks={"request": [self._prepare], "response": [self._read_body]},
            )
            self._openai = openai.OpenAI(
                base_url=endpoint.url,
                api_key=endpoint.key or "none",
                max_retries=0,
                timeout=http.Timeout(None, connect=_QUICK),  # the `Connection` times the rest
                http_client=self._http,
            )
        except (ImportError, OSError, ValueError, http.InvalidURL) as error:
            raise Stop(
                StopReason.MODEL_ERROR,
                f"No connection to {endpoint.address} can be set up ({_describe(error)}); "
                "check --lats-base-url and the proxy and certificate variables.",
            ) from None

    def complete(self, body: dict[str, Any], connection: Connection) -> Completion:
        _connection.set(connection)
        try:
            # The package's own parser takes an error or HTML inside a 200 for a completion, and an
            # older release does not know every parameter by name.
            response = self._openai.chat.completions.with_raw_response.create(
                model=body["model"], messages=body["messages"], extra_body=body
            ).http_response
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIConnectionError, http.HTTPError) as error:
            if connection.timed_out:
                raise TransientFault("no answer in time", tries=3, billable=True) from None
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else None
            raise self._unanswered(cause or error) from None
        finally:
            connection.hang_up()
        return answers.read(response.status_code, response.headers, response.content, self.endpoint)

    def page(self, url: str, question: object = None) -> Any:
        """The JSON at ``url``, or None from a server that has no such page."""
        connection = Connection(_QUICK, _QUICK)
        _connection.set(connection)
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
        finally:
            connection.hang_up()

    def _prepare(self, request: http.Request) -> None:
        # The package adds OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and more, whatever the server.
        if self.endpoint.provider is not OPENAI:
            for name in set(request.headers) - _KEPT_HEADERS:
                del request.headers[name]
            request.headers.update({"accept": "application/json", "user-agent": "pytest-lats"})
        request.headers["accept-encoding"] = "identity"  # `_read_body` looks at the raw bytes
        if self.endpoint.key:
            request.headers["authorization"] = f"Bearer {self.endpoint.key}"
        request.headers.update(dict(self.endpoint.headers))
        request.extensions["trace"] = _connection.get().trace

    def _read_body(self, response: http.Response) -> None:
        """Read an answer to its end before the package does, to bound its size and its silences."""
        self._reached = True
        connection = _connection.get()
        is_stream = "event-stream" in response.headers.get("content-type", "")
        megabytes = _MOST_STREAMED_MEGABYTES if is_stream else _MOST_MEGABYTES
        body = bytearray()
        assert isinstance(response.stream, http.SyncByteStream)
        with closing(response.stream):
            for chunk in response.stream:
                body += chunk
                if len(body) > megabytes * 2**20:
                    raise http.ReadError(f"an answer over the limit of {megabytes} MB")
                if _PROGRESS.search(chunk):
                    connection.note_progress()
        if connection.timed_out:  # where an answer states no length, a hang-up looks like its end
            raise http.ReadTimeout("timed out")
        response.stream = http.ByteStream(bytes(body))

    def _unanswered(self, error: BaseException) -> TransientFault:
        if isinstance(error, http.ConnectError | http.ConnectTimeout | http.ProxyError):
            what = f"no connection ({_describe(error)}; is it running at --lats-base-url?)"
            # A server that has answered may be restarting. Otherwise the address is likely wrong.
            return TransientFault(what, tries=6 if self._reached else 3)
        return TransientFault(_describe(error), tries=3, billable=True)


def _describe(error: BaseException) -> str:
    return quoted(str(error) or type(error).__name__)
