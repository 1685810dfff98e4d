"""A reply's limits, and its answer apart from its reasoning."""

import re
from itertools import islice

MAX_CHARACTERS = 200_000  # some 50,000 tokens, which is a whole run at the default cap
# Past this many tags, edits, statements or asserts, a model is stuck in a loop.
MAX_PARTS = 500

_THINK = r"(?:think|thinking|thought|reasoning)"
_TAG = re.compile(rf"^[ \t]*<{_THINK}>|(</{_THINK}>)(?![\"'\\)])", re.M | re.I)
_QUOTES = ("```", '"""', "'''")


def without_thinking(text: str) -> str:
    """The answer, less any reasoning that came with it. Such tags in its code stay."""
    kept, start, thinking = "", 0, False
    for tag in islice(_TAG.finditer(text), MAX_PARTS):
        if not thinking and _ends_in_code(text[start : tag.start()]):
            continue
        if not tag[1]:
            if not thinking:
                kept += text[start : tag.start()]
            thinking = True
        elif thinking or _ends_unopened_thinking(text, tag):
            start, thinking = tag.end(), False
    if not thinking:
        kept += text[start:]
    return kept.lstrip("\r\n")


def _ends_unopened_thinking(text: str, tag: re.Match[str]) -> bool:
    """Some chat templates write the opening tag into the prompt, so a reply has only the other.

    That one ends its line, and stands alone or right against the last thought. A sentence that
    speaks of the tag has a space before it, as before any word, or has the opening tag too.
    """
    before = text[: tag.start()].rpartition("\n")[2].lstrip()
    is_spoken_of = before.endswith(" ") or tag[1].replace("/", "") in before
    return not is_spoken_of and text[tag.end() : tag.end() + 1] in ("", "\r", "\n")


def _ends_in_code(text: str) -> bool:
    in_block = text.rfind("<<<<<<< SEARCH") > text.rfind(">>>>>>> REPLACE")
    in_hunk = "\n@@" in text and text.rpartition("\n")[2].startswith(("+", "-", " "))
    return in_block or in_hunk or any(text.count(mark) % 2 for mark in _QUOTES)
