"""The one redactor, for prompts, the terminal, the report, the page and the bot.

``redact`` hides the secrets of the environment, and those that ``learn`` was given from the user's
private files. It knows a secret only by its text, so it cannot follow one that code has encoded.
What we generate from a run is therefore also checked against a stranger's run (worker/stranger.py).
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

HIDDEN = "[redacted]"

_MODEL_KEY = re.compile(
    r"(LATS|OPENAI|AZURE_OPENAI|DEEPSEEK|ANTHROPIC|GEMINI|GOOGLE|OPENROUTER|OLLAMA|VLLM|LLAMA"
    r"|MISTRAL|GROQ|XAI|TOGETHER|FIREWORKS|COHERE)_(API_KEY|ADMIN_KEY|AUTH_TOKEN|CUSTOM_HEADERS)"
    r"|LATS_HEADERS",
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
_HEADER_VALUE = re.compile(r"^[^:\n]*:[ \t]*(?:Bearer |Basic )?(.*)", re.MULTILINE)
# Hiding these protects nothing, and would take ordinary words out of the code that a model reads.
_PLACEHOLDER = re.compile(
    r"password|postgres|secret|changeme|testing|example|default|(en|dis)abled|required|ollama",
    re.IGNORECASE,
)
_SHORTEST = 6  # a shorter value would be found all over ordinary text
# No word has twelve letters and digits mixed, and nearly every generated key has.
_RANDOM = re.compile(r"(?=[0-9]*[A-Za-z])(?=[A-Za-z]*[0-9])[A-Za-z0-9]{12,}")
# pytest's string diffs keep ten characters on each side of the part that they skip.
_FRAGMENT = 10
_ELISION = re.compile(r"\.{3,}|\*{3,}|…")
_LEAST_BESIDE_ELISION = 4  # characters of a secret around "...", below which it may be chance

_learned: set[str] = set()
_public_fragments: set[str] = set()


def redact(text: str) -> str:
    """``text`` with every known secret hidden, whole or in part."""
    secrets = known_secrets()
    if not secrets:
        return text
    pieces: list[str] = []
    done = 0
    for start, end in sorted(_spans(text, secrets)):
        if start > done or not pieces:
            pieces += [text[done:start], HIDDEN]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def known_secrets() -> frozenset[str]:
    return _environment_secrets(tuple(os.environ.items())) | _learned


def learn(settings: Iterable[tuple[str, str]], public_text: str) -> None:
    """Remember the secrets among these names and values, which come from somewhere private.

    What also stands in ``public_text``, the project's own code, is left readable: a model has to
    edit that code. Only a generated key under a secret's name is hidden even there.
    """
    for name, value in settings:
        named = list(_secrets_in(name, value))
        unnamed = [] if _is_path(value) else _RANDOM.findall(value)
        if unnamed and not re.search(r"[\s/]", value):
            unnamed = [value]
        for secret in (*named, *unnamed):
            if secret not in public_text or (secret in named and _RANDOM.search(secret)):
                _learned.add(secret)
                # Such as the "production" of production-db-password.
                words = (piece for piece in _fragments(secret) if not re.search(r"\d", piece))
                _public_fragments.update(word for word in words if word in public_text)


def model_key_variables(environ: Mapping[str, str]) -> set[str]:
    """The variables that hold a model's key, under a usual name or copied to another."""
    names = {name for name in environ if _MODEL_KEY.fullmatch(name)}
    keys = [key for name in names for key in _secrets_in(name, environ[name])]
    return names | {name for name, value in environ.items() if any(key in value for key in keys)}


@lru_cache(maxsize=1)
def _environment_secrets(variables: tuple[tuple[str, str], ...]) -> frozenset[str]:
    return frozenset(secret for name, value in variables for secret in _secrets_in(name, value))


def _secrets_in(name: str, value: str) -> Iterator[str]:
    found = _URL_PASSWORD.findall(value)
    is_named = _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name)
    if _MODEL_KEY.fullmatch(name) and name.upper().endswith("HEADERS"):
        found += _HEADER_VALUE.findall(value)
    elif (is_named or _MODEL_KEY.fullmatch(name)) and not _is_path(value):
        found.append(value)
    for secret in map(str.strip, found):
        if len(secret) >= _SHORTEST and not _PLACEHOLDER.fullmatch(secret):
            yield secret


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
    return forms, {piece for form in forms for piece in _fragments(form)}


def _fragments(text: str) -> list[str]:
    return [text[at : at + _FRAGMENT] for at in range(len(text) - _FRAGMENT + 1)]


def _spans(text: str, secrets: frozenset[str]) -> Iterator[tuple[int, int]]:
    forms, fragments = _forms(secrets)
    for form in forms:
        if form in text:
            yield from (match.span() for match in re.finditer(re.escape(form), text))
    for at in range(len(text) - _FRAGMENT + 1):
        piece = text[at : at + _FRAGMENT]
        if piece in fragments and piece not in _public_fragments:
            yield at, at + _FRAGMENT
    for gap in _ELISION.finditer(text):
        start, end = gap.span()
        before, after = text[max(0, start - _FRAGMENT) : start], text[end : end + _FRAGMENT]
        for form in forms:
            head = _left_after_elision(before[::-1], form[::-1])
            tail = _left_after_elision(after, form)
            if head + tail >= _LEAST_BESIDE_ELISION:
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
