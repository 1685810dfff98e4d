"""One server, through the openai package: what it is, and one request to it."""

import json
import time
from dataclasses import dataclass
from typing import Any

import httpx2
import openai

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm import answers
from pytest_lats.llm.answers import Completion, Passing, count, dig
from pytest_lats.llm.endpoint import Endpoint

MAX_REPLY_BYTES = 2 * 2**20
_QUICK = 5.0  # seconds to connect, or to answer a question that needs no model
# The package reads the last one back from the request.
_KEPT_HEADERS = {"host", "content-length", "content-type", "x-stainless-raw-response"}


@dataclass(frozen=True)
class Traits:
    kind: str = "other"  # llama.cpp, ollama or other
    window: int | None = None
    slots: int = 8
    served_name: str | None = None
    parameters: int | None = None


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._root = endpoint.url.removesuffix("/v1")
        self._reached = False
        try:
            # Neither a proxy nor a redirect may take code to a host that the user did not name.
            self._http = httpx2.Client(
                trust_env=not endpoint.loopback,
                follow_redirects=False,
                event_hooks={"request": [self._set_headers], "response": [self._read_within_limit]},
            )
            self._openai = openai.OpenAI(
                base_url=endpoint.url,
                api_key=endpoint.key or "none",
                max_retries=0,
                http_client=self._http,
            )
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            raise Stop(
                StopReason.MODEL_ERROR,
                f"No connection to {endpoint.address} can be set up ({self._said(error)}); "
                "check --lats-base-url and the proxy and certificate variables.",
            ) from None

    def close(self) -> None:
        self._http.close()

    def complete(self, request: dict[str, Any], timeout: float) -> Completion:
        create = self._openai.chat.completions.with_raw_response.create
        try:
            # The package's own parser takes an error or HTML inside a 200 for a completion.
            response = create(
                model=self.endpoint.model,
                timeout=httpx2.Timeout(timeout, connect=_QUICK),
                **request,
            ).http_response
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            raise self._unanswered(cause or error) from None
        return answers.read(response.status_code, response.headers, response.content, self.endpoint)

    def traits(self) -> Traits:
        """Ask the server what it is. A provider is known by its address."""
        if self.endpoint.provider:
            return Traits()
        props = self._ask(f"{self._root}/props")
        if window := count(dig(props, "default_generation_settings", "n_ctx")):
            name = str(dig(props, "model_alias") or dig(props, "model_path"))
            meta = dig(self._ask(f"{self.endpoint.url}/models"), "data", 0, "meta")
            slots = count(dig(props, "total_slots")) or 1
            return Traits("llama.cpp", window, slots, name, count(dig(meta, "n_params"), 10**15))
        loaded = dig(self._ask(f"{self._root}/api/ps"), "models")
        if isinstance(loaded, list):
            window = count(dig(self._ours(loaded, "name"), "context_length"))
            shown = self._ask(f"{self._root}/api/show", {"model": self.endpoint.model})
            parameters = count(dig(shown, "model_info", "general.parameter_count"), 10**15)
            return Traits("ollama", window, 1, parameters=parameters)
        listed = self._ours(dig(self._ask(f"{self.endpoint.url}/models"), "data"), "id")
        sizes = (dig(listed, key) for key in ("max_model_len", "context_length", "context_window"))
        return Traits(window=next(filter(None, map(count, sizes)), None))

    def count_tokens(self, messages: list[dict[str, str]]) -> int | None:
        """A prompt's exact size, which llama.cpp's server gives without running the model."""
        prompt = dig(self._ask(f"{self._root}/apply-template", {"messages": messages}), "prompt")
        question = {"content": prompt, "add_special": True}
        tokens = prompt and dig(self._ask(f"{self._root}/tokenize", question), "tokens")
        return len(tokens) if isinstance(tokens, list) else None

    def _ours(self, models: Any, key: str) -> Any:
        names = (self.endpoint.model, f"{self.endpoint.model}:latest")
        models = models if isinstance(models, list) else []
        return next((model for model in models if dig(model, key) in names), None)

    def _ask(self, url: str, question: object = None) -> Any:
        """The JSON at ``url``, or None from a server that has no such page."""
        try:
            method = "POST" if question else "GET"
            response = self._http.request(method, url, json=question, timeout=_QUICK)
            if response.status_code == 503 and b"Loading model" in response.content:
                raise Passing("a model that is still loading", tries=8)
            return json.loads(response.content) if response.is_success else None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise self._unanswered(error) from None
        except (httpx2.HTTPError, ValueError):
            return None

    def _set_headers(self, request: httpx2.Request) -> None:
        # The package adds OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and more, whatever the server.
        if self.endpoint.provider != "OPENAI_API_KEY":
            for name in set(request.headers) - _KEPT_HEADERS:
                del request.headers[name]
            request.headers.update({"accept": "application/json", "user-agent": "pytest-lats"})
        if self.endpoint.key:
            request.headers["authorization"] = f"Bearer {self.endpoint.key}"

    def _read_within_limit(self, response: httpx2.Response) -> None:
        self._reached = True
        assert isinstance(response.stream, httpx2.SyncByteStream)
        # A server that sends a space now and then would never trip the timeout of one read.
        deadline = time.monotonic() + response.request.extensions["timeout"]["read"]
        body = bytearray()
        try:
            for chunk in response.stream:
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise httpx2.ReadError("an answer over the limit of 2 MB")
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("timed out")
        finally:
            response.stream.close()
        response.stream = httpx2.ByteStream(bytes(body))

    def _unanswered(self, error: BaseException) -> Passing:
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            what = f"no connection ({self._said(error)}; is it running at --lats-base-url?)"
            return Passing(what, tries=6 if self._reached else 3)
        late = isinstance(error, httpx2.TimeoutException)
        return Passing("no answer in time" if late else self._said(error), tries=3, billable=True)

    def _said(self, error: BaseException) -> str:
        return answers.one_line(str(error) or type(error).__name__, self.endpoint)
