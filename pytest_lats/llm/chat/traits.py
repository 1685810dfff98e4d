"""What a server says of itself and of its model, and what a model's name says."""

import re
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import urlencode

from pytest_lats.compat import StrEnum
from pytest_lats.llm.chat.answers import count, dig
from pytest_lats.llm.chat.endpoint import Endpoint

# A mixture is named 8x7b, or 30b-a3b, where the size after a letter is only its active part.
_SIZE = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)([mbt])(?![a-z\d])")
_UNITS = {"m": 1e6, "b": 1e9, "t": 1e12}
_FEWEST_PARAMETERS = 5e7  # the 1m of a name is a context window
_MOST_PARAMETERS = 10**15  # A larger count is a fault of the server's.


class Software(StrEnum):
    LLAMA_CPP = "llama.cpp"
    OLLAMA = "Ollama"
    OTHER = "other"


@dataclass(frozen=True)
class Traits:
    software: Software = Software.OTHER
    window: int | None = None
    slots: int = 8  # requests worth having in flight; more would meet a rate limit
    served_name: str | None = None  # of a server's only model, whatever name is asked for
    parameters: int | None = None


class Pages(Protocol):
    """What is needed of the client, whose own module takes a second to import."""

    endpoint: Endpoint

    def page(self, url: str, question: object = None) -> Any: ...


def ask_traits(client: Pages) -> Traits:
    """Ask the server what it is. A provider is known by its address."""
    if client.endpoint.provider:
        return Traits()
    return _llama_cpp(client) or _ollama(client) or _other(client)


def parameters_in(name: str) -> float | None:
    """The number of parameters that a name such as ``qwen2.5-coder:1.5b`` states."""
    sizes = [
        int(experts or 1) * float(number) * _UNITS[unit]
        for experts, number, unit in _SIZE.findall(name.lower())
    ]
    return max((size for size in sizes if size >= _FEWEST_PARAMETERS), default=None)


def _llama_cpp(client: Pages) -> Traits | None:
    endpoint = client.endpoint
    props = client.page(f"{endpoint.root}/props")
    if dig(props, "default_generation_settings", "n_ctx") is None:
        return None
    served_name = None
    if _window_in(props):
        served_name = str(dig(props, "model_alias") or dig(props, "model_path"))
    else:  # a router, which starts a server for the model that is named
        props = client.page(f"{endpoint.root}/props?{urlencode({'model': endpoint.model})}")
    models = dig(client.page(f"{endpoint.url}/models"), "data")
    model = dig(models, 0) if served_name else _entry_of(endpoint.model, models, "id")
    return Traits(
        Software.LLAMA_CPP,
        window=_window_in(props),
        slots=count(dig(props, "total_slots")) or 1,
        served_name=served_name,
        parameters=count(dig(model, "meta", "n_params"), _MOST_PARAMETERS),
    )


def _window_in(props: object) -> int | None:
    return count(dig(props, "default_generation_settings", "n_ctx"))


def _ollama(client: Pages) -> Traits | None:
    endpoint = client.endpoint
    loaded = dig(client.page(f"{endpoint.root}/api/ps"), "models")
    if not isinstance(loaded, list):
        return None
    shown = client.page(f"{endpoint.root}/api/show", {"model": endpoint.model})
    info = dig(shown, "model_info")
    parameters = count(dig(info, "general.parameter_count"), _MOST_PARAMETERS)
    is_in_the_cloud = dig(shown, "remote_host") or (endpoint.loopback and not endpoint.is_local)
    if is_in_the_cloud:  # it is never loaded here, and has its whole window like any hosted model
        window = dig(info, f"{dig(info, 'general.architecture')}.context_length")
        return Traits(window=count(window), parameters=parameters)
    window = dig(_entry_of(endpoint.model, loaded, "name"), "context_length")
    return Traits(Software.OLLAMA, count(window), slots=1, parameters=parameters)


def _other(client: Pages) -> Traits:
    models = dig(client.page(f"{client.endpoint.url}/models"), "data")
    model = _entry_of(client.endpoint.model, models, "id")
    for key in ("max_model_len", "context_length", "context_window"):
        window = count(dig(model, key))
        if window:
            return Traits(window=window)
    return Traits()


def _entry_of(name: str, models: object, key: str) -> Any:
    if not isinstance(models, list):
        return None
    return next((model for model in models if dig(model, key) in (name, f"{name}:latest")), None)
