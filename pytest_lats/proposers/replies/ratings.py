"""The rating in a reply.

The prompt asks for a bare number from 0 to 10. A model that says more may do so in any language, so
the number is known by the signs around it and by where it stands, and never by a word.
"""

import re

from pytest_lats.proposers.replies.text import MAX_CHARACTERS, without_thinking

_MARKUP = re.compile(r"[*_`\"'\[\]{}$]|\\boxed|</?\w+>")
_SCALE = re.compile(r"\b[01] ?(?:[-\u2013]|[^\W\d]{1,4}) ?10\b")  # `0-10`, or `0 to 10`
_RATING = r"(?<![\w.])(-?\d+(?:[.,]\d+)?)(?: ?(?:/|(?:[^\W\d]+ ){1,2})\s?(100|10|5))?\b"
# The surest place comes first, and in each place the last mention is the verdict.
_PLACES = (
    rf"(?m)(?:^|[:=])\s*{_RATING}[.!]?(?:,|[ \t]*$)",  # alone on its line, or after a label
    rf"\A(?:\w+: )?{_RATING}(?: ?[-\u2013\u2014:(]|\.(?![\s\S]*\n ?2\.) )",  # first, but in no list
    rf"{_RATING}(?:[.!]?\Z|(?<=10)[.,] )",  # last, or a score out of 10 that ends a clause
)


def read_rating(text: str) -> float | None:
    """A rating from 0 to 10, scaled to [0, 1]. None if the reply gives none in that range."""
    text = _SCALE.sub("", _MARKUP.sub("", without_thinking(text[:MAX_CHARACTERS])))
    text = re.sub(r"\s*\n\s*", "\n", re.sub(r"[^\S\n]+", " ", text)).strip()
    for place in _PLACES:
        if found := re.findall(place, text):
            number, scale = found[-1]
            rating = float(number.replace(",", ".")) / int(scale or 10)
            return rating if 0 <= rating <= 1 else None
    return None
