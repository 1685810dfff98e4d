"""The rating in a reply, as models really write it."""

import re

from pytest_lats.proposers.replies.text import MAX_CHARACTERS, without_thinking

_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER = rf"(?<![\w.])(-?\d+(?:[.,]\d+)?|{'|'.join(_WORDS)})(?!\w)"
_OUT_OF = r" ?(?:/|out of) ?(10|ten|100|5)\b"
_SCALE = re.compile(r"\b[01] ?(?:-|\u2013|to|and) ?10\b|\(out of 10\)|\b10 (?:being|is|means)\b")
_FILLER = (
    r"(?:is|of|be|as|at|an?|it|this|the|would|solid|code|answer|solution|candidate|fix|change)"
)
# The surest form comes first, and within a form the last mention is the verdict.
_RATINGS = (
    rf"\b(?:score|rating|grade|verdict) ?[:=]\s*{_NUMBER}(?:{_OUT_OF})?",
    rf"{_NUMBER} ?(?:/|out of) ?(10|ten)\b(?! (?:test|case|assert|check))",
    rf"\b(?:scores?|rating|rated?|grade|give)(?: {_FILLER})*:?\s+{_NUMBER}(?:{_OUT_OF})?",
    rf"^ ?(?:\w+: )?{_NUMBER}(?:{_OUT_OF})?[.!]? ?$",
    rf"\A(?=\d){_NUMBER}(?:{_OUT_OF})?(?: ?[-\u2013\u2014:,(]|\.(?![\s\S]*\n ?2\.) )",
)


def read_rating(text: str) -> float | None:
    """A rating from 0 to 10, scaled to [0, 1]. None if the reply gives none in that range."""
    text = re.sub(r"[*_`\"'\[\]{}$]|\\boxed|</?\w+>", "", without_thinking(text[:MAX_CHARACTERS]))
    text = _SCALE.sub("", re.sub(r"[^\S\n]+", " ", text.lower()))
    text = re.sub(r"\((?:from)? ?\)", "", text).strip()
    for pattern in _RATINGS:
        if found := re.findall(pattern, text, re.M):
            number, scale = (_number(word or "10") for word in found[-1])
            return number / scale if 0 <= number <= scale else None
    return None


def _number(word: str) -> float:
    return _WORDS.index(word) if word in _WORDS else float(word.replace(",", "."))
