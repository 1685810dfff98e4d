"""From the settings to a model."""

from collections.abc import Callable
from dataclasses import replace

from pytest_lats.errors import SettingsError
from pytest_lats.llm.base import Model
from pytest_lats.llm.chat.endpoint import choose
from pytest_lats.llm.embedded import process as embedded
from pytest_lats.llm.program import ProgramModel
from pytest_lats.llm.prompt import Prompt, Reply, TooLong, Turn
from pytest_lats.llm.servers import ServedModel
from pytest_lats.llm.tokens import estimate_tokens
from pytest_lats.settings import Settings

__all__ = ["Model", "Prompt", "Reply", "TooLong", "Turn", "estimate_tokens", "open_model"]


def open_model(settings: Settings, notify: Callable[[str], None]) -> Model | None:
    """Check the model's settings. Nothing is started or contacted until the model is used."""
    if settings.model is None and settings.base_url:
        raise SettingsError("--lats-base-url needs the name of a model there: set --lats-model.")
    if settings.model is None and not embedded.installed():
        raise SettingsError(
            f"No model is chosen: run `{embedded.INSTALL}` for one on this machine, or set "
            "--lats-model=NAME for a hosted one, with --lats-base-url for a server of your own, "
            "--lats-model=command:COMMAND for a program, or --lats-model=none for small edits "
            "alone."
        )
    name = settings.model or "local"
    if name.lower() == "none":
        return None
    kind, _, source = name.partition(":")
    if kind.lower() == "local":
        if not embedded.installed():
            raise SettingsError(f"--lats-model=local needs an extra: run `{embedded.INSTALL}`.")
        weights, window = embedded.checked_source(source.strip()), settings.window
        server = embedded.EmbeddedServer(weights, window, settings.cache_home, notify)
        return ServedModel(server, replace(settings, price=(0.0, 0.0)), notify)
    if settings.max_cost is not None and settings.price is None:
        raise SettingsError(
            "--lats-max-cost needs the model's price: set --lats-price to the dollars per million "
            "prompt and completion tokens, such as 0.25,2."
        )
    if kind.lower() == "command":
        return ProgramModel(source, settings, notify)
    return ServedModel(choose(name, settings.base_url), settings, notify)
