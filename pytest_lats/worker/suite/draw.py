"""Arguments for a callable, as source: drawn by Hypothesis from its hints and its examples."""

import ast
import inspect
import itertools
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import hypothesis
from hypothesis import strategies as st

from pytest_lats.compat import no_warnings
from pytest_lats.worker.suite.bench import Bench
from pytest_lats.worker.suite.cases import Case
from pytest_lats.worker.values.domains import hinted, hints
from pytest_lats.worker.values.inputs import Call, arguments
from pytest_lats.worker.values.source import Spelt, spell

# For a parameter with no hint and no example: two values of each kind, and names that suggest it.
_KINDS: list[tuple[str, list[Any]]] = [
    (r"^[a-kmnx-z]$|num(ber)?$|count|size|len|index|limit|amount|quantity|value$", [3, 12]),
    (r"^s\d?$|str|text|name$|word$|key$|line$|label|prefix|suffix|sep", ["ab", "Hello world"]),
    (r"^l$|lst|list|arr|items|values|seq|iter|num\w*s$|xs|data", [[1, 2], [4, 1, 3]]),
    (r"words|names|lines|strings|keys", [["a", "b"], ["pear", "fig", "apple"]]),
    (r"rate|ratio|price|weight|factor", [0.5, 2.5]),
    (r"^d$|dict|map|table|config|options", [{"a": 1}, {"a": 2, "b": 3}]),
    (r"grid|matrix|rows|pairs", [[[1, 2], [3, 4]], [[0, 5], [2, 1]]]),
    (r"^f$|fn|func|callback|predicate", [Spelt("abs"), Spelt("bool")]),
]
_MOST_GUESSES = 70


def sample(strategy: st.SearchStrategy[Any], count: int, seed: int) -> list[Any]:
    drawn: list[Any] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def collect(value: Any) -> None:
        drawn.append(value)

    try:
        with no_warnings():
            collect()
    except Exception:  # nothing fits, or a hinted class refused its arguments
        return drawn
    return drawn


@dataclass(frozen=True)
class Drawer:
    bench: Bench
    examples: Sequence[Case]
    known: Sequence[Any]  # constants in the code
    chance: random.Random

    def draw(self, function: Any, name: str, count: int, rate: Callable[[str], int]) -> list[str]:
        """Argument lists. ``rate`` tries one, and says how far into the code it got."""
        shown = self._shown(name)
        strategy = arguments(function, shown)
        calls = self._sample(strategy, count)
        if not any(self._spell(call) is not None for call in calls):
            shown = shown or self._guess(function, rate)
            calls = self._sample(arguments(function, shown), count) if shown else []
        calls = [*shown, *calls]
        calls += self._with_options(function, calls, count // 2)
        return [text for text in dict.fromkeys(map(self._spell, calls)) if text is not None]

    def _sample(self, strategy: st.SearchStrategy[Any] | None, count: int) -> list[Any]:
        return [] if strategy is None else sample(strategy, count, self.chance.getrandbits(32))

    def _spell(self, call: Call) -> str | None:
        labels = [""] * len(call[0]) + [f"{name}=" for name in call[1]]
        parts = [spell(value, self.bench.names) for value in (*call[0], *call[1].values())]
        return None if None in parts else ", ".join(map("{}{}".format, labels, parts))

    def _shown(self, name: str) -> list[Call]:
        """The arguments of each call to ``name`` in the examples."""
        calls = []
        for case in self.examples:
            for node in ast.walk(ast.parse(case.key)):
                if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == name:
                    taken = ast.Call(ast.Name("(lambda *a, **k: (a, k))"), node.args, node.keywords)
                    bare = Case(case.subject, ast.unparse(taken), imports=case.imports)
                    call = self.bench.attempt(bare, 0.1).value
                    if call and self._spell(call) is not None:
                        calls.append(call)
        return calls

    def _guess(self, function: Any, rate: Callable[[str], int]) -> list[Call]:
        """Examples of the kinds of argument that get furthest into the code."""
        required = [p for p in _parameters(function) if p.default is p.empty]
        choices = [self._kinds(function, p.name) for p in required]
        ranks = itertools.islice(itertools.product(*(range(len(c)) for c in choices)), 5000)
        best: tuple[int, list[Call]] = (0, [])
        for rank in sorted(ranks, key=sum)[:_MOST_GUESSES]:
            calls: list[Call] = []
            for which in (0, 1):
                given = [
                    (p, c[at][which]) for p, c, at in zip(required, choices, rank, strict=True)
                ]
                args = tuple(value for p, value in given if p.kind is not p.KEYWORD_ONLY)
                calls.append((args, {p.name: v for p, v in given if p.kind is p.KEYWORD_ONLY}))
            score = sum(rate(text) for call in calls if (text := self._spell(call)) is not None)
            # The names' suggestion stands unless another kind does clearly better.
            if score > 1.3 * best[0]:
                best = score, calls
        return best[1]

    def _kinds(self, function: Any, name: str) -> list[list[Any]]:
        if len(values := self._hinted(function, name)) > 1:
            return [values[-2:]]
        ranked = sorted(_KINDS, key=lambda kind: not re.search(kind[0], name.lower()))
        words = [word for word in self.known if type(word) is str and word.strip()]
        coded: list[list[Any]] = [[words[0], words[-1]], [words[:1], words[:2]]] if words else []
        return [values for _, values in ranked] + coded

    def _hinted(self, function: Any, name: str) -> list[Any]:
        hint = hints(function.__init__ if isinstance(function, type) else function).get(name)  # type: ignore[misc]
        if hint is None:
            return []
        values = [v for v in self._sample(hinted(hint), 8) if spell(v, self.bench.names)]
        if values or not isinstance(hint, type) or hint is function:
            return values
        # An object with no literal form is written as a call to its class.
        made = map(self._spell, self._sample(arguments(hint, []), 8))
        kind = spell(hint, self.bench.names)
        return [Spelt(f"{kind}({text})") for text in made if kind and text is not None] * 2

    def _with_options(self, function: Any, calls: Sequence[Call], count: int) -> list[Call]:
        """The same calls, each with one optional parameter that none of them sets."""
        parameters = _parameters(function)
        given = {name for _, kwargs in calls for name in kwargs}
        given.update(p.name for p in parameters[: max((len(a) for a, _ in calls), default=0)])
        options = []
        for p in parameters:
            if p.default is p.empty or p.name in given or p.kind is p.POSITIONAL_ONLY:
                continue
            kind = type(p.default)
            if kind is bool:
                values: list[Any] = [not p.default]
            elif kind in (int, float):
                values = [p.default + 1, p.default - 1]
            elif kind is str:
                values = [word for word in self.known if type(word) is str][:16] or ["-"]
            else:
                values = self._hinted(function, p.name) or self._kinds(function, p.name)[0]
            options += [{p.name: value} for value in values if value != p.default]
        picked = self.chance.choices(calls, k=count) if calls and options else []
        return [(args, kwargs | self.chance.choice(options)) for args, kwargs in picked]


def _parameters(function: Any) -> list[inspect.Parameter]:
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
