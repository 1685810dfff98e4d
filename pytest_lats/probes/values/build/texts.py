"""Strings in the form that the code parses: JSON, CSV, a date, a pattern, or separated fields."""

import json
import random
import re
import string
from typing import Any

from pytest_lats.probes.values.build.clues import InputClues
from pytest_lats.probes.values.build.scalars import NOW

# What functions of the standard library parse.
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
# The suffix of the documents that each module or function reads.
_SUFFIXES = {"json": "json", "yaml": "yaml", "csv": "csv", "read_csv": "csv"}
_SUFFIXES |= {"tomllib": "toml", "tomli": "toml", "ConfigParser": "ini"}
_FIELDS = ("1", "12", "250", "a", "name", "size")
_LETTERS = f"abcd1234ABCD {string.printable}"
# Of a regular expression: a class, an escape, the opening of a group, a quantifier, or a letter.
_PIECE = re.compile(
    r"\[\^?\]?(?:\\.|[^\]])*\]|\\.|\((?:\?P<\w+>|\?[a-z]*:?)?|(?:[*+?]|\{[\d,]+\})\??|.", re.DOTALL
)


def document(clues: InputClues, chance: random.Random) -> tuple[str, str] | None:
    """The suffix and the text of a document of the kind that the code reads, if it reads one."""
    for word, suffix in _SUFFIXES.items():
        if word in clues.words:
            return suffix, _written(suffix, clues, chance)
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


def columns(clues: InputClues, chance: random.Random, rows: int) -> dict[str, list[Any]]:
    """A table with a column of one type for each key that the code looks up."""
    table = {}
    for key in clues.keys[:8] or ["a", "b"]:
        values: list[Any] = [1, 5, 2] if chance.random() < 0.65 else [key, "abc"]
        table[key] = chance.choices(values, k=rows)
    return table


def _written(suffix: str, clues: InputClues, chance: random.Random) -> str:
    table = columns(clues, chance, chance.choice([1, 2]))
    if suffix == "csv":
        rows = [list(table), *zip(*table.values(), strict=True)]
        return "".join(",".join(map(str, row)) + "\n" for row in rows)
    # Settings leave some keys to their defaults.
    keys = [key for key in table if chance.random() < 0.75] or list(table)
    record = {key: table[key][0] for key in keys}
    if suffix == "json":
        return json.dumps(record)
    if suffix == "toml":
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in record.items())
    if suffix == "yaml":
        return "".join(f"{key}: {value}\n" for key, value in record.items())
    section = chance.choice(list(table))
    options = (f"{key} = {value}\n" for key, value in record.items() if key != section)
    return f"[{section}]\n" + "".join(options)


def _joined(clues: InputClues, separators: list[str], chance: random.Random) -> str:
    if not separators:
        words = [word for word in map(str, clues.constants) if word.isalnum()]
        return chance.choice(words if words and chance.random() < 0.3 else _FIELDS)
    count = chance.choice([2, 2, 2, 3])
    return separators[0].join(_joined(clues, separators[1:], chance) for _ in range(count))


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
