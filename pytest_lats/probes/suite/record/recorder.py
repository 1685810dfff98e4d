"""Turn an input into a case: run it, and write down what a test can rely on."""

import ast
import io
import re
from dataclasses import dataclass, replace

from pytest_lats.probes.suite.cases import Case
from pytest_lats.probes.suite.record.errors import gist
from pytest_lats.probes.suite.record.imports import with_needs
from pytest_lats.probes.suite.record.isolation import (
    Isolated,
    Unrecordable,
    check_isolation,
    isolate,
)
from pytest_lats.probes.suite.record.looks import Observer, Seen, variables
from pytest_lats.probes.suite.running.meter import Meter
from pytest_lats.probes.suite.running.module import (
    PATIENT,
    Attempt,
    ModuleUnderTest,
    is_expression,
)
from pytest_lats.probes.suite.subjects import Subject

_LONGEST = 300  # characters of an expected value, or of a statement: nobody checks more by eye
_MOST_LOOKS = 4  # at a result, and again at what the call changed
_LOG_ALL = "caplog.set_level('DEBUG')"


@dataclass(frozen=True)
class CaseRecorder:
    module: ModuleUnderTest
    meter: Meter
    observer: Observer

    def record(self, subject: Subject, draft: Case, seconds: float) -> Case:
        """``draft`` has only the input. An error in its last step is taken to be expected."""
        if max(map(len, (*draft.setup, draft.call))) > _LONGEST:
            raise Unrecordable("its input is too long to read")
        if _compares_with_itself(draft.call):
            raise Unrecordable("it could only be compared with itself, which linters refuse")
        given = Isolated((*draft.setup, draft.call), draft.decorator)
        isolated, made = isolate(self.module, given, seconds)
        *setup, call = isolated.statements
        case = replace(draft, setup=tuple(setup), call=call, decorator=isolated.decorator)
        if any(at < len(setup) or made.error for at in made.warned):
            raise Unrecordable("it cannot be called without a warning")
        if made.error:
            case = self._raising(case, made)
        else:
            case = self._returning(subject, case, isolated.patched, made)
        try:
            return self.confirmed(case)
        except Unrecordable:
            if not case.also:
                raise
        return self.confirmed(replace(case, also=()))  # a look may be what is unsteady

    def confirmed(self, case: Case) -> Case:
        """The case with its imports and coverage, if it passes and stays isolated."""
        complete = with_needs(case, self.module)
        if complete is None:
            raise Unrecordable("it needs a name that a test cannot import")
        made = self.module.check(complete, 10 * PATIENT, closely=True, meter=self.meter)
        check_isolation(self.module, complete.statements, made)
        if made.error or made.warned:
            raise Unrecordable("it answers differently each time")
        return replace(
            complete, covers=frozenset(made.covers), seconds=case.seconds or made.seconds
        )

    def _raising(self, case: Case, made: Attempt) -> Case:
        assert made.error
        kind = type(made.error)
        raises = self.observer.spell(kind, made)
        message = gist(made.error, self.module.filename)
        if made.in_setup or raises is None or (kind is Exception and not message):
            raise Unrecordable(f"it raises {kind.__name__}, which a test cannot name")
        return replace(case, raises=raises, message=message)

    def _returning(
        self, subject: Subject, case: Case, patched: tuple[str, ...], made: Attempt
    ) -> Case:
        value, warning = made.value, next(iter(made.warned.values()), None)
        # An object that is compared with another from the same constructor shows nothing.
        is_built = isinstance(subject.member, type) and isinstance(value, subject.member)
        expected = None if is_built else self.observer.spell(value, made)
        if expected and len(expected) > _LONGEST:
            raise Unrecordable("its result is too long to read")
        if subject.logs:
            case = replace(case, setup=(_LOG_ALL, *case.setup))
        if value is None:
            case = _with_named_arguments(case, subject, self.module)
        says_nothing = not is_expression(case.call) or (value is None and not subject.returns)
        acts = [case.call if says_nothing else f"result = {case.call}"]
        if warning:
            category = self.observer.spell(warning.category, made)
            acts = [f"with pytest.warns({category}):\n    " + acts[0].replace("\n", "\n    ")]
        if issubclass(type(value), io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO):
            acts.append("result.close()")
        changed, unchanged, result = Seen(), Seen(), Seen()
        if case.setup or expected is None or "tmp_path" in case.call or self._fixtures_in(case):
            changed, unchanged, result = self._effects(case, acts, patched, is_built)
        changed |= self._printed(made)
        if "caplog.messages" not in changed:
            case = replace(case, setup=tuple(line for line in case.setup if line != _LOG_ALL))
        if expected is not None and not says_nothing and not warning:
            return replace(case, expected=expected, also=tuple(changed.items()))
        if says_nothing:
            seen = changed or _first(unchanged, 1)
        else:
            seen = {"result": expected} if expected else self._of_object(value, made, result)
            seen |= changed
        if not seen and is_expression(case.call) and (subject.can_raise or warning):
            # Such as a validator, which shows that it accepts an input by not raising.
            if not warning:
                return replace(case, expected="None")
            acts, seen = [acts[0].replace(case.call, f"result = {case.call}")], {"result": "None"}
        if not seen:
            raise Unrecordable("it returns nothing and changes nothing that a test can see")
        (call, wanted), *also = seen.items()
        return replace(case, setup=(*case.setup, *acts), call=call, expected=wanted, also=(*also,))

    def _effects(
        self, case: Case, acts: list[str], patched: tuple[str, ...], is_built: bool
    ) -> tuple[Seen, Seen, Seen]:
        """What the call changed, what it left alone, and what its result has to show."""
        places = [*variables(case.setup), *patched, *self._fixtures_in(case)]
        if _LOG_ALL in case.setup:
            places.append("caplog.messages")
        before, after, result = Seen(), Seen(), Seen()

        def look(made: Attempt, seen: Seen) -> None:
            for place in places:
                seen.update(self.observer.look(place, made))
            files = self.observer.look_at_files(made)
            seen.update({k: v for k, v in files.items() if v not in seen.values()})

        def look_after(made: Attempt) -> None:
            look(made, after)
            if is_built:
                result.update(self.observer.look_inside("result", made.scope["result"], made))
            elif "result" in made.scope:
                result.update(self.observer.look("result", made))

        if places or case.setup:
            setup = [*self._fixtures_in(case), *case.setup]  # naming a fixture makes it
            self.module.attempt(setup or ["None"], PATIENT, then=lambda made: look(made, before))
        self.module.attempt([*case.setup, *acts], PATIENT, then=look_after)
        changed = {place: value for place, value in after.items() if before.get(place) != value}
        after.pop("caplog.messages", None)
        return _first(changed, _MOST_LOOKS), after, result

    def _fixtures_in(self, case: Case) -> list[str]:
        words = re.findall(r"(?<![\w.'])\w+\b(?!=)", case.key)
        return [name for name in self.module.fixtures if name in words]

    def _printed(self, made: Attempt) -> Seen:
        stream, text = ("out", made.printed) if made.printed else ("err", made.printed_to_stderr)
        source = self.observer.spell(text, made)
        if not text or source is None or len(source) > _LONGEST:
            return {}
        return {f"capsys.readouterr().{stream}": source}

    def _of_object(self, value: object, made: Attempt, seen: Seen) -> Seen:
        if seen:
            return _first(seen, _MOST_LOOKS + 2)
        if callable(value) and not isinstance(value, type):
            return {"callable(result)": "True"}
        kind = self.observer.spell(type(value), made)
        if kind is None or type(value).__module__ == "builtins":
            raise Unrecordable("its result cannot be written down")
        return {f"isinstance(result, {kind})": "True"}


def _compares_with_itself(call: str) -> bool:
    comparisons = [node for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Compare)]
    return any(
        isinstance(each.left, ast.Name) and each.left.id == ast.unparse(each.comparators[0])
        for each in comparisons
    )


def _first(seen: Seen, count: int) -> Seen:
    """Less those that only repeat a long value."""
    kept: Seen = {}
    for place, value in seen.items():
        if len(kept) < count and (len(value) < 6 or value not in kept.values()):
            kept[place] = value
    return kept


def _with_named_arguments(case: Case, subject: Subject, module: ModuleUnderTest) -> Case:
    """With a variable for each argument that the call may change in place."""
    call = ast.parse(case.call).body[0]
    if not isinstance(call, ast.Expr) or not isinstance(call.value, ast.Call):
        return case
    setup, arguments = list(case.setup), call.value.args
    for at, name in enumerate(subject.changed_arguments[: len(arguments)]):
        is_free = name not in module.names and name not in variables(case.setup)
        if name and is_free and isinstance(arguments[at], ast.List | ast.Dict | ast.Set | ast.Call):
            setup.append(f"{name} = {ast.unparse(arguments[at])}")
            arguments[at] = ast.Name(name)
    return replace(case, setup=tuple(setup), call=ast.unparse(call))
