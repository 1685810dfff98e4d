"""Show text from tests and models with nothing hidden in it.

A control character could steer a terminal, an invisible one could disguise a patch, and a CI system
obeys certain lines in its log. Each is spelled out as an escape.
"""

import re
import unicodedata

_JOINERS = "\u200c\u200d"
# Emoji are matched by range, as some are newer than Python's tables. A flag such as Scotland's
# is spelled with five invisible letters.
_UNUSUAL = re.compile(
    "(?P<emoji>\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f|[\U0001f000-\U0001faff])|[^ -~\n\t]"
)
# GitHub obeys "::name" after any leading space, and "##[name]" anywhere; Azure obeys "##vso[".
_CI_COMMAND = re.compile(r"(?m)^([^\S\n]*):(?=:)|#(?=#(?:vso)?\[)")


def for_log(text: str) -> str:
    """``text`` as ``escaped`` gives it, and with no command that a CI system would obey."""
    return _CI_COMMAND.sub(lambda it: f"{it[1] or ''}\\x{ord(it[0][-1]):02x}", escaped(text))


def visible(text: str) -> str:
    """``text`` as ``escaped`` gives it, where CRLF is a line end like any other."""
    return escaped(text.replace("\r\n", "\n"))


def escaped(text: str) -> str:
    """``text`` with whatever would steer a terminal, or hide from a reader, spelled as an escape.

    Tabs and newlines stay, and so does all that is ordinary writing in some script.
    """
    return _UNUSUAL.sub(_spelled, text)


def _spelled(found: re.Match[str]) -> str:
    char, text, at = found[0], found.string, found.start()
    if found["emoji"] or char.isprintable() or unicodedata.category(char) == "Zs":
        return char
    if char in _JOINERS:
        # Beside a letter or an emoji it shapes them. Amid ASCII it could only disguise a name.
        neighbours = text[max(at - 1, 0) : at] + text[at + 1 : at + 2]
        if any(each.isprintable() and not each.isascii() for each in neighbours):
            return char
    if "\udc80" <= char <= "\udcff":  # a byte that was not UTF-8
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()
