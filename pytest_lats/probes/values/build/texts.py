"""Strings in the form that the code parses: JSON, CSV, a date, a pattern, or separated fields."""

import json
import random
import re
import string
from collections.abc import Callable
from typing import Any

from pytest_lats.probes.values.build.clues import InputClues
from pytest_lats.probes.values.build.vocabulary import NOW, by_name

_FIXED_FORMS = {
    "UUID": ["12345678-1234-5678-1234-567812345678"],
    "fromisoformat": ["2024-03-15", "2024-03-15T09:30:00"],
    "urlparse": ["https://example.com/docs?page=2"],
    "urlsplit": ["https://example.com/docs?page=2"],
    "b64decode": ["aGVsbG8="],
    "fromhex": ["00ff"],
    "splitlines": ["first line\nsecond line\n", "a\n\nb"],
    "int": ["7", "42"],
    "float": ["1.5", "20"],
    "Decimal": ["9.99"],
}
_FIELDS = ("1", "12", "250", "a", "name", "size")
_LETTERS = f"abcd1234ABCD {string.printable}"
# Of a regular expression: a class, an escape, the opening of a group, a quantifier, or a letter.
_PIECE = re.compile(
    r"\[\^?\]?(?:\\.|[^\]])*\]|\\.|\((?:\?P<\w+>|\?[a-z]*:?)?|(?:[*+?]|\{[\d,]+\})\??|.", re.DOTALL
)


def document(clues: InputClues, chance: random.Random) -> tuple[str, str] | None:
    """The suffix and the text of a document of the kind that the code reads, if it reads one."""
    for word, (suffix, write) in _DOCUMENTS.items():
        if word in clues.words:
            return suffix, write(clues, chance)
    return None


def formatted(clues: InputClues, chance: random.Random) -> str | None:
    """A string in one of the forms that the code takes apart, if it takes any apart."""
    forms = [text for word, texts in _FIXED_FORMS.items() if word in clues.words for text in texts]
    forms += [NOW.strftime(each) for each in clues.date_formats]
    for pattern in clues.patterns[:6]:
        forms += _matching(pattern, chance)
    if clues.separators:
        separators = clues.separators[:3]  # any of them may be the outermost
        orders = (chance.sample(separators, len(separators)) for _ in range(3))
        forms += [_joined(clues, order, chance) for order in orders]
    if found := document(clues, chance):
        forms += [found[1], found[1]]
    return chance.choice(forms) if forms else None


def record(clues: InputClues, chance: random.Random, share: float = 1.0) -> dict[str, Any]:
    """A value for about ``share`` of the keys that the code looks up."""
    keys = [key for key in clues.keys[:8] if chance.random() < share]
    return {key: chance.choice(by_name(key) or [1, 5, "abc"]) for key in keys}


def rows(clues: InputClues, chance: random.Random, count: int) -> dict[str, list[Any]]:
    """A table by its columns, each of one type."""
    columns = {}
    for key in clues.keys[:8] or ["a", "b"]:
        values = by_name(key) or chance.choice([[1, 5, 2], [1, 5, 2], ["a", "b"]])
        columns[key] = chance.choices(values, k=count)
    return columns


def _joined(clues: InputClues, separators: list[str], chance: random.Random) -> str:
    if not separators:
        words = [word for word in clues.strings if word.isalnum()]
        return chance.choice(words if words and chance.random() < 0.3 else _FIELDS)
    count = chance.choice([2, 2, 2, 3])
    return separators[0].join(_joined(clues, separators[1:], chance) for _ in range(count))


def _json(clues: InputClues, chance: random.Random) -> str:
    return json.dumps(record(clues, chance, 0.7) or {"name": "Ada"})


def _csv(clues: InputClues, chance: random.Random) -> str:
    columns = rows(clues, chance, chance.choice([1, 2]))
    lines = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


def _toml(clues: InputClues, chance: random.Random) -> str:
    values = record(clues, chance, 0.7) or {"name": "Ada"}
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


def _ini(clues: InputClues, chance: random.Random) -> str:
    section = chance.choice(clues.keys or ["main"])
    values = (item for item in record(clues, chance).items() if item[0] != section)
    return f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in values)


_DOCUMENTS: dict[str, tuple[str, Callable[[InputClues, random.Random], str]]] = {
    "json": ("json", _json),
    "yaml": ("yaml", _json),  # JSON is YAML too
    "csv": ("csv", _csv),
    "read_csv": ("csv", _csv),
    "tomllib": ("toml", _toml),
    "tomli": ("toml", _toml),
    "ConfigParser": ("ini", _ini),
}


def _matching(pattern: str, chance: random.Random) -> list[str]:
    """A string that the pattern finds, if writing each of its pieces out gives one.

    Hypothesis can do this for any pattern, but first spends many seconds on tables of Unicode.
    """
    groups: list[list[list[str]]] = [[[]]]  # each open group, its alternatives, and their pieces
    try:
        for piece in _PIECE.findall(pattern):
            pieces = groups[-1][-1]
            if piece.startswith("("):
                groups.append([[]])
            elif piece == ")":
                text = "".join(chance.choice(groups.pop()))
                groups[-1][-1].append(text)
            elif piece == "|":
                groups[-1].append([])
            elif piece[0] in "*+?" or re.match(r"\{[\d,]", piece):
                pieces[-1] *= _repeats(piece, chance)
            else:
                fitting = [letter for letter in _LETTERS if re.fullmatch(piece, letter)]
                pieces.append(chance.choice(fitting[:4]) if fitting else "")
        text = "".join(chance.choice(groups[0]))
        return [text] if re.search(pattern, text) else []
    except (re.error, IndexError):
        return []


def _repeats(quantifier: str, chance: random.Random) -> int:
    if counts := re.findall(r"\d+", quantifier):
        return min(int(counts[0]), 40) or 1
    return chance.choice({"*": [0, 1, 2], "+": [1, 2], "?": [0, 1]}[quantifier[0]])
