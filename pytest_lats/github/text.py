"""Keep text from tests, candidates and models as text, in Markdown and in a job's log."""

import re

from pytest_lats.redact import redact
from pytest_lats.report.escaping import escaped, for_log

SENTENCE = 1000  # characters of a warning, a note, a reason or an error
_ANNOTATION = 4000  # bytes; the runner cuts a message at 4,096 characters

_WORD = re.compile(r"\(?([A-Za-z]+([-'][a-z]+)*|[0-9]+([.,][0-9]+)*%?)\)?[,.;:]?")
# What its author set as code or quoted, and the command for a patch, stay in one piece.
_PIECE = re.compile(
    r"(?:`(?P<code>[^` ][^`]{0,150})`"
    r'|\("(?P<quotation>.{1,200}?)"\)'
    r"|(?P<word>git apply (?:-R )?(?:'[^']*'|\S+?)|\S+?))"
    r"(?P<stop>[,.;:]?)(?!\S)"
)


def shown(text: str) -> str:
    """``text`` with no secret, and with nothing that a reader cannot see."""
    return escaped(redact(text))


def opening(text: str, size: int) -> str:
    """The start of ``text`` as shown: over ``size`` characters where it has that many."""
    # Redaction is slow, so cut first, but late enough that a secret at the limit is whole.
    return shown(text[: size + 10_000])[: size + 1000]


def line(text: str, limit: int = 300) -> str:
    """On one line. Spaces within a line are kept, as two values may differ only in them."""
    words = re.sub(r"\s*[^\S ]\s*", " ", opening(text.replace("\r", " "), limit)).strip()
    return words if len(words) <= limit else f"{words[: limit - 1]}…"


def code(text: str) -> str:
    """A code span. GitHub makes no mention, link or markup inside one."""
    words = line(text, 200) or " "
    ticks = _ticks(words, 1)
    return f"{ticks} {words} {ticks}" if "`" in words else f"`{words}`"


def prose(text: str, limit: int = 300) -> str:
    """A sentence in which all but ordinary words and numbers is set as code.

    Backslashes would not do: GitHub finds mentions and links after it has removed them.
    """
    words = _PIECE.finditer(line(text, limit))
    return " ".join(word[0] if _WORD.fullmatch(word[0]) else _marked(word) for word in words)


def _marked(piece: re.Match[str]) -> str:
    if piece["quotation"]:
        return f"({code(piece['quotation'])}){piece['stop']}"
    return code(piece["code"] or piece["word"]) + piece["stop"]


def fence(text: str, language: str) -> str:
    """A block that ``text``, which is empty or ends with a newline, cannot close."""
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}{ticks}"


def annotation(level: str, message: str, **properties: object) -> str:
    def escape(text: str) -> str:
        return for_log(text).replace("%", "%25").replace("\n", "%0A")

    pairs = ",".join(
        f"{name}={escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in {"title": "pytest-lats", **properties}.items()
    )
    return f"::{level} {pairs}::{escape(clipped(opening(message, _ANNOTATION), _ANNOTATION))}"


def clipped(text: str, size: int) -> str:
    """At most ``size`` bytes of ``text``, which is within a limit however GitHub counts."""
    return text.encode()[:size].decode(errors="ignore")


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
