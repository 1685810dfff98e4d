"""Which server a model's name means, and which key may be sent to it."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pytest_lats.errors import SettingsError

_OPENAI = "https://api.openai.com/v1"
# A provider's host, and the variable that is sent to that host alone.
_KEYS = {
    r"((us|eu)\.)?api\.openai\.com": "OPENAI_API_KEY",
    r"[\w-]+\.openai\.azure\.com": "AZURE_OPENAI_API_KEY",
    r"api\.deepseek\.com": "DEEPSEEK_API_KEY",
    r"api\.anthropic\.com": "ANTHROPIC_API_KEY",
    r"generativelanguage\.googleapis\.com": "GEMINI_API_KEY",
    r"openrouter\.ai": "OPENROUTER_API_KEY",
}
# Names that only a provider serves. Open weights, such as gpt-oss or deepseek-r1:7b, are as likely
# to mean a server on this machine, and a guess must never send code away.
_ADDRESSES = {
    r"(gpt-\d|o\d)[\w.-]*|ft:gpt-.*": _OPENAI,
    r"deepseek-(chat|reasoner|flash|v[\d.]+-(pro|flash))": "https://api.deepseek.com",
    r"claude-[\w.-]+": "https://api.anthropic.com/v1",
    r"gemini-[\w.-]+": "https://generativelanguage.googleapis.com/v1beta/openai",
}


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str = field(default="", repr=False)
    key_variable: str = "LATS_API_KEY"

    @property
    def address(self) -> str:
        """For messages: a URL's path or query may hold a token."""
        return urlsplit(self.url).netloc

    @property
    def provider(self) -> str | None:
        """The usual key variable of the provider whose own address this is."""
        parts = urlsplit(self.url)
        if parts.scheme != "https" or parts.port not in (None, 443):
            return None
        host = parts.hostname or ""
        return next((name for hosts, name in _KEYS.items() if re.fullmatch(hosts, host)), None)

    @property
    def loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost"
        return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as theirs


def choose(model: str, base_url: str | None) -> Endpoint:
    """The endpoint for a model that is not embedded, with its key from the environment."""
    bare = Endpoint(base_url or _address_of(model), model)
    variables = ["LATS_API_KEY", *filter(None, [bare.provider])]
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not re.fullmatch(r"[!-~]+", key):
                raise SettingsError(
                    f"{variable} holds a space or a character that no key has; set it again."
                )
            return Endpoint(bare.url, model, key, variable)
    if bare.loopback:
        return bare
    hint = "" if bare.provider else " (to any text, if the server needs none)"
    raise SettingsError(f"{bare.address} needs a key: set {' or '.join(variables)}{hint}.")


def _address_of(model: str) -> str:
    url = next((url for names, url in _ADDRESSES.items() if re.fullmatch(names, model)), None)
    if url is None:
        raise SettingsError(
            f"Say which server has the model {model!r} with --lats-base-url, such as "
            "http://localhost:11434/v1 for Ollama or https://openrouter.ai/api/v1, "
            "or use --lats-model=local."
        )
    if url == _OPENAI and (os.environ.get("OPENAI_BASE_URL") or url).rstrip("/") != url:
        raise SettingsError(
            "OPENAI_BASE_URL names another server, which OPENAI_API_KEY may be meant for; "
            "say which one to use with --lats-base-url."
        )
    return url
