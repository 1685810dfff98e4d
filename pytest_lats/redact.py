"""Keep the values of secret environment variables out of prompts and reports."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

HIDDEN = "[redacted]"

_MODEL_KEY = re.compile(
    r"(LATS|OPENAI|AZURE_OPENAI|DEEPSEEK|ANTHROPIC|GEMINI|GOOGLE|OPENROUTER|OLLAMA|VLLM|LLAMA"
    r"|MISTRAL|GROQ|XAI|TOGETHER|FIREWORKS|COHERE)_(API_KEY|ADMIN_KEY|AUTH_TOKEN|CUSTOM_HEADERS)",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(
    r"(KEYS?|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|_PWD"
    r"|(^|_)(PASS|PAT|AUTH|AUTHORIZATION|DSN|COOKIE|WEBHOOK))(_|\d|$)",
    re.IGNORECASE,
)
# SSH_AUTH_SOCK and TOKEN_FILE say where a secret is, and tracebacks are full of such paths.
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|TYPE|MODE|MODEL|METHOD|BACKEND|HOST|DOMAIN|PREFIX"
    r"|HEADER|ALGORITHM|TTL|TIMEOUT|EXPIRY|LIMIT)$|^GIT_CONFIG_KEY_",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
# Hiding these protects nothing, and would take ordinary words out of the code that a model reads.
_PLACEHOLDER = re.compile(
    r"password|postgres|secret|changeme|testing|example|default|(en|dis)abled|required|ollama",
    re.IGNORECASE,
)
_SHORTEST = 6
# pytest's string diffs keep ten characters on each side of the part that they skip.
_FRAGMENT = 10
_ELISION = re.compile(r"\.{3,}|\*{3,}|…")


def redact(text: str) -> str:
    """``text`` with every secret of the environment hidden, whole or in part."""
    secrets = frozenset(_secrets(os.environ))
    if not secrets:
        return text
    pieces: list[str] = []
    done = 0
    for start, end in sorted(_spans(text, secrets)):
        if start > done or not pieces:
            pieces += [text[done:start], HIDDEN]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def model_key_variables(environ: Mapping[str, str]) -> set[str]:
    """The variables that hold a model's key, under a usual name or copied to another."""
    names = {name for name in environ if _MODEL_KEY.fullmatch(name)}
    values = (environ[name].strip() for name in names)
    keys = [value for value in values if not _trivial(value)]
    return names | {name for name, value in environ.items() if any(key in value for key in keys)}


def _trivial(value: str) -> bool:
    return len(value) < _SHORTEST or bool(_PLACEHOLDER.fullmatch(value))


def _secrets(environ: Mapping[str, str]) -> Iterator[str]:
    for name, value in environ.items():
        found = _URL_PASSWORD.findall(value)
        secret = _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name)
        if (secret or _MODEL_KEY.fullmatch(name)) and not _is_path(value):
            found.append(value.strip())
        yield from (secret for secret in found if not _trivial(secret))


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)  # noqa: PTH110, PTH117 - never raise


@lru_cache(maxsize=1)
def _forms(secrets: frozenset[str]) -> tuple[set[str], set[str]]:
    """Each secret as plain text, Python and JSON show it, and all their fragments."""
    forms = {
        form
        for secret in secrets
        for form in (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1])
    }
    fragments = {
        form[at : at + _FRAGMENT] for form in forms for at in range(len(form) - _FRAGMENT + 1)
    }
    return forms, fragments


def _spans(text: str, secrets: frozenset[str]) -> Iterator[tuple[int, int]]:
    forms, fragments = _forms(secrets)
    for form in forms:
        if len(form) < _FRAGMENT:
            yield from (match.span() for match in re.finditer(re.escape(form), text))
    for at in range(len(text) - _FRAGMENT + 1):
        if text[at : at + _FRAGMENT] in fragments:
            yield at, at + _FRAGMENT
    for gap in _ELISION.finditer(text):
        start, end = gap.span()
        before, after = text[max(0, start - _FRAGMENT) : start], text[end : end + _FRAGMENT]
        for form in forms:
            head = _left_after_elision(before[::-1], form[::-1])
            tail = _left_after_elision(after, form)
            if head + tail >= 4:
                yield start - head, end + tail


def _left_after_elision(text: str, secret: str) -> int:
    """How much of the start of ``text`` may be what an elision left of ``secret``.

    That is its end, or a longer piece of its middle: pytest shortens a line twice for its summary.
    """
    for size in range(len(text), 0, -1):
        piece = text[:size]
        if secret.endswith(piece) or (size >= 5 and piece in secret):
            return size
    return 0
