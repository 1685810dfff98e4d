"""The hosted providers. A new one is a row here, and its key variable's name in redact.py."""

import re
from collections.abc import Callable
from dataclasses import dataclass

# Turns a level of --lats-effort into fields of a request.
EffortSpelling = Callable[[str], dict[str, object]]


def usual_effort(level: str) -> dict[str, object]:
    return {"reasoning_effort": level}


def _effort_with_a_switch(level: str) -> dict[str, object]:
    if level == "none":
        return {"thinking": {"type": "disabled"}}
    return usual_effort(level)


def _nested_effort(level: str) -> dict[str, object]:
    return {"reasoning": {"effort": level}}


@dataclass(frozen=True)
class Provider:
    key_variable: str  # sent to this provider's hosts alone
    hosts: str  # a pattern
    # A pattern of the names that only this provider serves. Open weights, such as gpt-oss, are as
    # likely to mean a server on this machine, and a guess must never send code away.
    models: str | None = None
    url: str = ""  # where those names are served
    limit_name: str = "max_tokens"
    spell_effort: EffortSpelling = usual_effort
    has_effort_levels: bool = True  # beside turning thinking off
    thinks_at_length: bool = False  # unless it is told not to


OPENAI = Provider(
    "OPENAI_API_KEY",
    hosts=r"((us|eu)\.)?api\.openai\.com",
    models=r"(gpt-\d|o\d)[\w.-]*|ft:gpt-.*",
    url="https://api.openai.com/v1",
    limit_name="max_completion_tokens",
)
AZURE = Provider(
    "AZURE_OPENAI_API_KEY",
    hosts=r"[\w-]+\.openai\.azure\.com",
    limit_name="max_completion_tokens",
)
PROVIDERS = (
    OPENAI,
    AZURE,
    Provider(
        "DEEPSEEK_API_KEY",
        hosts=r"api\.deepseek\.com",
        models=r"deepseek-(chat|reasoner|flash|v[\d.]+-(pro|flash))",
        url="https://api.deepseek.com",
        spell_effort=_effort_with_a_switch,
        thinks_at_length=True,
    ),
    Provider(
        "ANTHROPIC_API_KEY",
        hosts=r"api\.anthropic\.com",
        models=r"claude-[\w.-]+",
        url="https://api.anthropic.com/v1",
        spell_effort=_effort_with_a_switch,
        has_effort_levels=False,  # its compatibility layer ignores `reasoning_effort`
    ),
    Provider(
        "GEMINI_API_KEY",
        hosts=r"generativelanguage\.googleapis\.com",
        models=r"gemini-[\w.-]+",
        url="https://generativelanguage.googleapis.com/v1beta/openai",
    ),
    Provider("OPENROUTER_API_KEY", hosts=r"openrouter\.ai", spell_effort=_nested_effort),
)


def provider_at(host: str) -> Provider | None:
    for provider in PROVIDERS:
        if re.fullmatch(provider.hosts, host):
            return provider
    return None


def provider_of(model: str) -> Provider | None:
    """The one provider that serves a model of this name."""
    for provider in PROVIDERS:
        if provider.models and re.fullmatch(provider.models, model):
            return provider
    return None
