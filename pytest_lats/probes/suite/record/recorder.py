"""Turn an input into a case: run it, and write down what a test can rely on.

The checks are *observations*: expressions such as ``result`` or ``cart.total``, each with the
source of its value. A case checks the result, and whatever its last step changed.
"""

import ast
import io
import re
from collections.abc import Collection, Sequence, Set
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
from pytest_lats.probes.suite.record.looks import LONGEST, Observer, Seen, variables
from pytest_lats.probes.suite.running.meter import Meter
from pytest_lats.probes.suite.running.module import (
    PATIENT,
    Attempt,
    ModuleUnderTest,
    is_expression,
)
from pytest_lats.probes.suite.subjects import Subject

ERROR = "error"  # the one observation of statements that raise

_MOST_CHECKS = 6  # of a result, and again of what changed: past that, a test is not read
_LONGEST_MESSAGE = 120  # characters of an error that are matched, where its gist is not enough
_A_PATH = "<path>"
_LOG_ALL = "caplog.set_level('DEBUG')"
_OF_THE_RESULT = re.compile(r"\bresult\b")


@dataclass(frozen=True)
class CaseRecorder:
    module: ModuleUnderTest
    meter: Meter
    observer: Observer

    def record(self, subject: Subject, draft: Case, seconds: float, wanted: Set[str]) -> Case:
        """``draft`` has only the input. An error in its last step is taken to be expected.

        ``wanted`` are observations to check in any case.
        """
        if max(map(len, (*draft.setup, draft.call))) > LONGEST:
            raise Unrecordable("its input is too long to read")
        if _is_unidiomatic(draft.call):
            raise Unrecordable("it could only be compared in a way that linters refuse")
        given = Isolated((*draft.setup, draft.call), draft.decorator)
        isolated, made = isolate(self.module, given, seconds)
        *setup, call = isolated.statements
        case = replace(draft, setup=tuple(setup), call=call, decorator=isolated.decorator)
        if any(at < len(setup) or made.error for at in made.warned):
            raise Unrecordable("it cannot be called without a warning")
        if made.error:
            return self.confirmed(self._raising(case, made, wanted))
        case = self._returning(subject, case, isolated.patched, made, wanted)
        try:
            return self.confirmed(case)
        except Unrecordable:
            if not case.also:
                raise
        return self.confirmed(replace(case, also=()))  # one observation may disturb another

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

    def observe(self, statements: Sequence[str], patched: Sequence[str], seconds: float) -> Seen:
        """All that can be seen once the statements have run. ``patched`` are globals to look at."""
        seen, observer = Seen(), self.observer

        def look(made: Attempt) -> None:
            made.scope["result"] = made.value
            seen.update(observer.look_at_result(made))
            fixtures = (name for name in self.module.fixtures if name in made.scope)
            for place in (*variables(statements), *patched, *fixtures):
                seen.update(observer.look(place, made))
            files = observer.look_at_files(made)
            seen.update({file: text for file, text in files.items() if text not in seen.values()})
            seen.update(observer.look_at_output(made))

        made = self.module.attempt(statements, seconds, then=look)
        return {ERROR: f"{type(made.error).__name__}: {_message(made)}"} if made.error else seen

    def _raising(self, case: Case, made: Attempt, wanted: Set[str]) -> Case:
        assert made.error
        kind = type(made.error)
        raises = self.observer.spell(kind, made)
        message = gist(made.error, self.module.filename)
        whole = _message(made)[:_LONGEST_MESSAGE]
        if ERROR in wanted and self.observer.spell(whole, made) == repr(whole):
            message = "^" + re.sub(r"([][\\.^$*+?{}|()])", r"\\\1", whole).replace(_A_PATH, ".*")
        if made.in_setup or raises is None or (kind is Exception and not message):
            raise Unrecordable(f"it raises {kind.__name__}, which a test cannot name")
        return replace(case, raises=raises, message=message)

    def _returning(
        self, subject: Subject, case: Case, patched: Sequence[str], made: Attempt, wanted: Set[str]
    ) -> Case:
        steps = (*case.setup, case.call)
        *setup, call = with_named_arguments(steps, subject)
        # Naming a fixture makes it, so that it can be seen before the call.
        fixtures = [name for name in self.module.fixtures if name in made.scope]
        before = self.observe([*fixtures, *setup, "None"], patched, PATIENT)
        after = self.observe([*setup, call], patched, PATIENT)
        result = {view: text for view, text in after.items() if _OF_THE_RESULT.search(view)}
        state = {view: text for view, text in after.items() if view not in result}
        checks = _first({view: text for view, text in state.items() if before.get(view) != text})
        if made.value is not None or (subject.returns and is_expression(call)):
            checks = self._of_result(subject, made, result) | checks
        for view in state:
            if view in wanted and before.get(view) == state[view]:
                case = replace(
                    case, unchanged=re.findall(r"\w+", view.removesuffix(".read_text()"))[-1]
                )
        checks |= {view: text for view, text in after.items() if view in wanted}
        if not checks and "logging" in self.module.names and _LOG_ALL not in setup:
            # What is logged below a warning is checked only where it is all that happens.
            logging = (_LOG_ALL, *case.setup)
            if "caplog.messages" in self.observe([*logging, case.call], patched, PATIENT):
                return self._returning(subject, replace(case, setup=logging), patched, made, wanted)
        if not checks and is_expression(call) and (subject.can_raise or made.warned):
            checks = {"result": "None"}  # as a validator accepts an input by not raising
        if not checks:
            case, checks = replace(case, unchanged="everything"), _fullest(subject, case, state)
        looked_at = set(re.findall(r"\w+", " ".join(checks)))
        *setup, call = with_named_arguments(steps, subject, looked_at)
        return self._checking(replace(case, setup=tuple(setup), call=call), checks, made)

    def _of_result(self, subject: Subject, made: Attempt, seen: Seen) -> Seen:
        value = made.value
        # An object that is compared with another from the same constructor shows nothing.
        is_built = isinstance(subject.member, type) and isinstance(value, subject.member)
        if "result" in seen and not is_built:
            return {"result": seen["result"]}
        if parts := {view: text for view, text in seen.items() if view != "result"}:
            return _first(parts)
        if callable(value) and not isinstance(value, type):
            return {"callable(result)": "True"}
        kind = self.observer.spell(type(value), made)
        if kind is None or type(value).__module__ == "builtins":
            raise Unrecordable("its result cannot be written down")
        return {f"isinstance(result, {kind})": "True"}

    def _checking(self, case: Case, checks: Seen, made: Attempt) -> Case:
        """The case with the call as a statement of its own, unless one assert can hold it."""
        uses = [view for view in checks if _OF_THE_RESULT.search(view)]
        (first, expected), *also = checks.items()
        if uses == [first] == ["result"] and not made.warned:
            return replace(case, expected=expected, also=tuple(also))
        acts = [f"result = {case.call}" if uses else case.call]
        for warning in made.warned.values():
            category = self.observer.spell(warning.category, made)
            acts = [f"with pytest.warns({category}):\n    " + acts[0].replace("\n", "\n    ")]
        is_a_file = isinstance(made.value, io.IOBase)
        if is_a_file and not isinstance(made.value, io.StringIO | io.BytesIO):
            acts.append("result.close()")
            also = [each for each in also if each[0] != "result.closed"]
        return replace(
            case, setup=(*case.setup, *acts), call=first, expected=expected, also=(*also,)
        )


def _message(made: Attempt) -> str:
    """Of its error, less any path below ``tmp_path``, which is another in each run."""
    folder = made.scope.get("tmp_path")
    if folder is None:
        return str(made.error)
    return re.sub(rf"{re.escape(str(folder))}[\w./\\-]*", _A_PATH, str(made.error))


def _fullest(subject: Subject, case: Case, state: Seen) -> Seen:
    """The view that best shows that nothing has changed. For a method it is one of the object."""
    own = set(variables(case.setup))
    if subject.owner:
        views = [view for view in state if not own.isdisjoint(re.findall(r"\w+", view))]
        state = {view: state[view] for view in views if not view.endswith(".read_text()")}
    if case.is_typical or not state:
        raise Unrecordable("it returns nothing and changes nothing that a test can see")
    view = max(state, key=lambda view: len(state[view]))
    return {view: state[view]}


def _is_unidiomatic(call: str) -> bool:
    """Whether it has ``x == x`` or ``x == None``."""
    comparisons = [node for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Compare)]
    return any(
        ast.unparse(each.comparators[0]) in (getattr(each.left, "id", ""), "None", "True", "False")
        for each in comparisons
    )


def _first(seen: Seen) -> Seen:
    """Less those that only repeat a long value."""
    kept: Seen = {}
    for place, value in seen.items():
        if len(kept) < _MOST_CHECKS and (len(value) < 6 or value not in kept.values()):
            kept[place] = value
    return kept


def with_named_arguments(
    steps: Sequence[str], subject: Subject, only: Collection[str] | None = None
) -> tuple[str, ...]:
    """With a variable for each argument of the last step that it could change in place."""
    *setup, last = steps
    match ast.parse(last).body[0]:
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name)) as call):
            parameters = subject.parameters if subject.name.split(".")[-1] == name else []
        case _:
            return tuple(steps)
    taken = {*subject.module.names, *subject.module.fixtures, *variables(setup), "result"}
    for at, (name, argument) in enumerate(zip(parameters, call.args, strict=False)):
        is_mutable = isinstance(argument, ast.List | ast.Dict | ast.Set | ast.Call)
        if is_mutable and name not in taken and (only is None or name in only):
            setup.append(f"{name} = {ast.unparse(argument)}")
            call.args[at] = ast.Name(name)
    return (*setup, ast.unparse(call))
