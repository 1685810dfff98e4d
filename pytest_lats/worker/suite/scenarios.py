"""Inputs for a subject: calls to a function, or short stories about an object."""

import ast
import inspect
import keyword
from collections.abc import Callable, Iterator
from typing import Any

from pytest_lats.worker.suite.cases import Case, Origin, snake_case
from pytest_lats.worker.suite.draw import Drawer
from pytest_lats.worker.suite.measure import Meter
from pytest_lats.worker.suite.record import QUICK, observable, parameters
from pytest_lats.worker.values import effects

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "and": "&", "or": "|"}
_OPERATORS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# How a person uses each special method: `it` is the object, `args` what was drawn.
_FORMS = {
    **{f"__{name}__": f"{name}({{it}})" for name in ("len", "str", "repr", "bool", "abs", "int")},
    **{f"__{name}__": f"({{it}} {sign} {{args}})" for name, sign in _OPERATORS.items()},
    "__iter__": "list({it})",
    "__neg__": "(-{it})",
    "__call__": "{it}({args})",
    "__contains__": "{args} in {it}",
    "__getitem__": "{it}[{args}]",
    "__delitem__": "del {it}[{args}]",
    "__setitem__": "{it}[{first}] = {last}",
}


class Scenarios:
    def __init__(self, drawer: Drawer, meter: Meter, subject: str) -> None:
        self.drawer, self.meter, self.subject = drawer, meter, subject
        self.bench, self.chance = drawer.bench, drawer.chance

    def cases(self, count: int) -> Iterator[Case]:
        owner, _, name = self.subject.rpartition(".")
        target = self.bench.names.get(owner or name)
        member = inspect.getattr_static(target, name, None) if owner else None
        if isinstance(target, type) and not isinstance(member, staticmethod | classmethod):
            yield from self._stories(target, owner or name, name if owner else None, count)
        elif callable(function := getattr(target, name, None) if owner else target):
            for call in self._calls(function, name, (), f"{self.subject}({{args}})", count):
                yield Case(self.subject, call)

    def _calls(
        self, function: Any, name: str, setup: tuple[str, ...], form: str, count: int, it: str = ""
    ) -> list[str]:
        def written(args: str) -> str:
            given = ast.parse(f"f({args})", mode="eval").body.args  # type: ignore[attr-defined]
            first, last = (ast.unparse(given[at]) if given else "" for at in (0, -1))
            return form.format(it=it, args=args, first=first, last=last)

        def rate(args: str) -> int:
            case = Case(self.subject, "None", (*setup, written(args)))
            with self.meter.measuring() as covers, effects.watch(closely=False):
                made = self.bench.attempt(case, 5 * QUICK)
            return 0 if made.error else 1 + len(covers)

        return [written(args) for args in self.drawer.draw(function, name, count, rate)]

    def _stories(self, kind: type, title: str, method: str | None, count: int) -> Iterator[Case]:
        it = snake_case(title)
        if keyword.iskeyword(it) or it == title or it in self.bench.names.get("__builtins__", ()):
            it = "instance"
        makers = self._calls(kind, title, (), f"{title}({{args}})", 12 if method else count // 2)
        built = {maker: self._built(maker) for maker in makers}
        good = sorted((maker for maker in makers if built[maker] is not None), key=len)
        if method is None:
            yield from (Case(self.subject, maker) for maker in makers if maker not in good)
        if not good:
            return
        steps = self._steps(kind, built[good[0]], it, good, method)
        looks = [f"{it}.{name}" for name in observable(built[good[0]])]
        bare = (calls[0] for name, calls in steps.items() if len(calls) == 1 and name != method)
        looks += [call for call in bare if self._tells(call, f"{it} = {good[0]}")]
        actions = [calls for name, calls in steps.items() if not name.startswith("__")]
        if inspect.iscoroutinefunction(getattr(kind, method or "", None)):
            actions, looks = [calls for calls in actions if calls is not steps.get(str(method))], []
        actions += [steps[name] for name in ("__setitem__",) if name in steps]
        if method is not None and method not in steps and f"{it}.{method}" not in looks:
            return
        for _ in range(count * 2):
            story = [f"{it} = {self.chance.choice(good)}"]
            for _ in range(self.chance.choice([0, 1, 1, 2, 2, 3]) if actions and method else 0):
                story.append(self._step(self.chance.choice(actions), story))
            if method is not None:
                last = self._step(steps.get(method, [f"{it}.{method}"]), story)
                if _is_expression(last):
                    yield Case(self.subject, ast.unparse(ast.parse(last)), tuple(story))
                story.append(last)
            if looks and method is None:
                yield Case(self.subject, self.chance.choice(looks), tuple(story))
            elif looks and method in steps:
                yield self._aftermath(tuple(story), self.chance.sample(looks, len(looks)))

    def _aftermath(self, story: tuple[str, ...], looks: list[str]) -> Case:
        """A look at something that the story's last step changed, if there is anything."""
        for look in looks[:6]:
            with effects.watch(closely=False):
                before, after = (
                    self.bench.describe(self.bench.attempt(Case(self.subject, look, steps), QUICK))
                    for steps in (story[:-1], story)
                )
            if before != after:
                return Case(self.subject, look, story)
        return Case(self.subject, looks[0], story, Origin.ODD)

    def _tells(self, call: str, making: str) -> bool:
        """Whether a method is a way to look at the object, as ``clear`` is not."""
        with effects.watch(closely=False):
            made = self.bench.attempt(Case(self.subject, call, (making,)), QUICK)
        return _is_expression(call) and (made.error is not None or made.value is not None)

    def _built(self, maker: str) -> Any:
        with effects.watch(closely=False):
            return self.bench.attempt(Case(self.subject, maker), 5 * QUICK).value

    def _steps(
        self, kind: type, one: object, it: str, makers: list[str], method: str | None
    ) -> dict[str, list[str]]:
        """Ways to call each method that the project defines on the class."""
        steps = {}
        for name, function in inspect.getmembers_static(kind, inspect.isfunction):
            ours = function.__code__.co_filename == self.bench.module.__file__
            if not ours or (name.startswith("_") and name not in _FORMS and name != method):
                continue
            if inspect.iscoroutinefunction(function) and name != method:
                continue  # nothing would await it
            bound: Callable[..., Any] = getattr(one, name)
            form = _FORMS.get(name, f"{{it}}.{name}({{args}})")
            count = 30 if name == method else 8
            calls = self._calls(bound, name, (f"{it} = {makers[0]}",), form, count, it)
            if name.strip("_") in _OPERATORS or parameters(bound) == ["other"]:
                calls = calls[:2] + [form.format(it=it, args=maker) for maker in makers]
            if calls:
                steps[name] = calls
        return steps

    def _step(self, calls: list[str], story: list[str]) -> str:
        """One of ``calls``, often about the same thing as an earlier step: add it, remove it."""
        tree = ast.parse(self.chance.choice(calls))
        mine = [n for n in ast.walk(tree) if isinstance(n, ast.Constant)]
        earlier = [n for n in ast.walk(ast.parse("\n".join(story))) if isinstance(n, ast.Constant)]
        alike = [n.value for n in earlier if mine and type(n.value) is type(mine[0].value)]
        if alike and self.chance.random() < 0.6:
            mine[0].value = self.chance.choice(alike)
        return ast.unparse(tree)


def _is_expression(source: str) -> bool:
    return isinstance(ast.parse(source).body[0], ast.Expr)
