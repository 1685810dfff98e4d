"""Count tokens without a tokenizer."""

import re

# Digits and signs are a token each in small vocabularies, so a table of numbers is several times
# as dense as prose. A line break takes its indentation with it, and a space joins what follows.
_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,6}| ?[A-Z]{1,2}|\n[ \t]{0,16}| {2,16}| ?[^\s\d]|[\s\d]")


def estimate_tokens(text: str) -> int:
    """About as many tokens as a model will count in ``text``, and seldom fewer."""
    pieces = len(_PIECE.findall(text))
    bytes_beyond_ascii = len(text.encode(errors="replace")) - len(text)
    return pieces + bytes_beyond_ascii
