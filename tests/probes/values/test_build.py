import importlib.util
import random
import sys
import textwrap

import pytest

from pytest_lats.probes.values.build.builder import Builder
from pytest_lats.probes.values.build.catalog import Catalog
from pytest_lats.probes.values.build.clues import clues_in
from pytest_lats.probes.values.build.signatures import parameters
from pytest_lats.probes.values.build.syntax import parsed
from pytest_lats.probes.values.hints import UNKNOWN

HEAD = """
from __future__ import annotations
import csv, enum, json, re, typing
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
if typing.TYPE_CHECKING:
    from fractions import Fraction
"""
# Each `f` is true only of an argument of the right kind.
KINDS = {
    "dataclass": """
        @dataclass
        class _Line:
            price: Decimal
            day: date
        def f(lines: list[_Line]): return lines[0].price.is_finite() and lines[0].day.year > 2000
    """,
    "attrs": """
        import attrs
        @attrs.define
        class Box:
            _size: int
        def f(box: Box): return type(box._size) is int
    """,
    "pydantic": """
        import pydantic
        class User(pydantic.BaseModel):
            email: str = pydantic.Field(pattern="@")
        def f(user: User): return user.email
    """,
    "typed dict and named tuple": """
        class Point(typing.NamedTuple):
            x: float
        class Place(typing.TypedDict):
            at: Point
        def f(place: Place): return type(place["at"].x) is float
    """,
    "nested flag": """
        class File:
            class Mode(enum.Flag):
                READ = 1
                WRITE = 2
        def f(mode: File.Mode): return mode.value == 3
    """,
    "protocol": """
        class Rates(typing.Protocol):
            def rate(self, currency: str) -> Decimal: ...
        def f(rates: Rates): return rates.rate("EUR").is_finite()
    """,
    "callable": "def f(fee: Callable[[int, int], Decimal]): return fee(1, 2).is_finite()",
    "hint for type checkers": "def f(part: Fraction): return part.denominator > 1",
    "array": "import numpy\ndef f(cells: numpy.ndarray): return cells.size > 1",
    "keys": "def f(order): return order['state'] == 'paid' and order['customer']['age'] > 1",
    "duck": "def f(thing): return thing.weigh() is not f and thing.colour",
    "a function": "def f(x): return x(2, 3) == 5",
    "json": "def f(text: str): return json.loads(text)['retries']",
    "csv": "def f(stream): return [int(row['qty']) for row in csv.DictReader(stream)]",
    "date format": "def f(text: str): return datetime.strptime(text, '%d/%m/%Y')",
    "pattern": "def f(code: str): return re.fullmatch(r'[A-Z]{2}-\\d{3}', code)",
    "fields": "def f(text: str): return len(dict(p.split('=') for p in text.split(';'))) > 1",
}


def drawn_calls(source, folder, monkeypatch):
    """Calls of the source's `f`, with their results."""
    folder.mkdir(exist_ok=True)
    path = folder / "subject.py"
    path.write_text(HEAD + textwrap.dedent(source))
    spec = importlib.util.spec_from_file_location(folder.name, path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, spec.name, module)
    spec.loader.exec_module(module)
    names = dict(vars(module))

    def evaluate(term):
        try:
            return eval(term.text, dict(names))
        except Exception:
            return UNKNOWN

    builder = Builder(names, Catalog([module]), evaluate, random.Random(0))
    file = parsed(str(path))
    builder.clues = clues_in(file, file.named("f"))
    calls = [builder.call("f", parameters(module.f)) for _ in range(80)]
    return [(call.text, evaluate(call)) for call in calls]


@pytest.mark.parametrize("kind", KINDS)
def test_arguments_of_each_kind_are_built_as_source(kind, tmp_path, monkeypatch):
    calls = drawn_calls(KINDS[kind], tmp_path, monkeypatch)
    assert any(result is not UNKNOWN and result for _, result in calls)


def test_a_parameters_name_decides_nothing(tmp_path, monkeypatch):
    source = "def f({}: str, {}: int, {}, {}): pass"
    english, german = ["email", "year", "callback", "path"], ["post", "jahr", "rueckruf", "pfad"]
    one = drawn_calls(source.format(*english), tmp_path / "english", monkeypatch)
    other = drawn_calls(source.format(*german), tmp_path / "german", monkeypatch)
    translated = repr(one)
    for word, translation in zip(english, german, strict=True):
        translated = translated.replace(word, translation)
    assert translated == repr(other)
