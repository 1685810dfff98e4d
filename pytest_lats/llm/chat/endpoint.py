"""Which server a model's name means, and which key may be sent to it."""

import ipaddress
import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from pytest_lats.errors import SettingsError
from pytest_lats.llm.chat.providers import OPENAI, Provider, provider_at, provider_of


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str = field(default="", repr=False)
    key_variable: str = "LATS_API_KEY"
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def address(self) -> str:
        """For messages: a URL's path or query may hold a token."""
        return urlsplit(self.url).netloc

    @property
    def root(self) -> str:
        """Where llama.cpp and Ollama keep their own pages."""
        return self.url.removesuffix("/v1")

    @property
    def provider(self) -> Provider | None:
        """The provider whose own address this is."""
        parts = urlsplit(self.url)
        if parts.scheme != "https" or parts.port not in (None, 443):
            return None
        return provider_at(parts.hostname or "")

    @property
    def loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost"
        return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as theirs

    @property
    def is_local(self) -> bool:
        """Whether the model runs here. Ollama passes a name with the tag `cloud` on to its own."""
        return self.loopback and not re.search(r":(.*-)?cloud$", self.model, re.IGNORECASE)


def choose(model: str, base_url: str | None) -> Endpoint:
    """The endpoint for a model that is not embedded, with its key from the environment."""
    keyless = Endpoint(base_url or _address_of(model), model, headers=_headers())
    variables = ["LATS_API_KEY"]
    if keyless.provider:
        variables.append(keyless.provider.key_variable)
    for variable in variables:
        key = os.environ.get(variable, "").strip()
        if not key:
            continue
        if not re.fullmatch(r"[!-~]+", key):
            raise SettingsError(
                f"{variable} holds a space or a character that no key has; set it again."
            )
        return replace(keyless, key=key, key_variable=variable)
    if keyless.loopback or (keyless.headers and not keyless.provider):  # a header may be the key
        return keyless
    hint = "" if keyless.provider else " (to any text, if the server needs none)"
    raise SettingsError(f"{keyless.address} needs a key: set {' or '.join(variables)}{hint}.")


def _headers() -> tuple[tuple[str, str], ...]:
    headers = []
    for number, line in enumerate(os.environ.get("LATS_HEADERS", "").splitlines(), 1):
        header = re.fullmatch(r"([\w.-]+): *([!-~][ -~]*)", line.strip(), re.ASCII)
        if header:
            headers.append((header[1], header[2]))
        elif line.strip():  # which is not shown, since it may hold a key
            raise SettingsError(
                f"Line {number} of LATS_HEADERS is not `Name: value` in ASCII; set it again."
            )
    return tuple(headers)


def _address_of(model: str) -> str:
    provider = provider_of(model)
    if provider is None:
        raise SettingsError(
            f"Say which server has the model {model!r} with --lats-base-url, such as "
            "http://localhost:11434/v1 for Ollama or https://openrouter.ai/api/v1, "
            "or use --lats-model=local."
        )
    elsewhere = os.environ.get("OPENAI_BASE_URL", "").rstrip("/") not in ("", OPENAI.url)
    if provider is OPENAI and elsewhere:
        raise SettingsError(
            "OPENAI_BASE_URL names another server, which OPENAI_API_KEY may be meant for; "
            "say which one to use with --lats-base-url."
        )
    return provider.url
