"""A docstring's examples, which bring their own expectation."""

from dataclasses import dataclass, replace

from pytest_lats.probes.suite.cases import Case
from pytest_lats.probes.suite.record.imports import with_needs
from pytest_lats.probes.suite.record.isolation import Isolated, Unrecordable, isolate
from pytest_lats.probes.suite.record.recorder import CaseRecorder
from pytest_lats.probes.suite.running.module import PATIENT, Attempt
from pytest_lats.probes.values.source import APPROX, spell


@dataclass(frozen=True)
class PossibleBug:
    """The code does not do what ``case`` promises."""

    case: Case
    got: str  # such as `gives 3` or `raises KeyError: 'a'`


def check_example(recorder: CaseRecorder, case: Case) -> Case | PossibleBug:
    module = recorder.module
    given = Isolated((*case.imports, *case.setup, case.call))
    isolated, made = isolate(module, given, PATIENT)
    if isolated.decorator:  # the example was true on the day that it was written
        raise Unrecordable("its examples depend on the clock")
    if made.in_setup or with_needs(case, module) is None:
        raise Unrecordable("its examples lean on something that the docstring does not show")
    setup = tuple(line for line in isolated.statements[:-1] if line not in case.imports)
    case = replace(case, setup=setup)
    if case.raises and (kind := _named(case.raises, made.error)):
        case = replace(case, raises=spell(kind, module.names) or case.raises)
    elif case.expected:
        case = _as_compared(recorder, case, made)
    checked = module.check(case, 10 * PATIENT, meter=recorder.meter)
    if not checked.error:
        return recorder.confirmed(case)
    if made.error:
        got = f"raises {type(made.error).__name__}: {made.error}"
    else:
        value = recorder.observer.spell(made.value, made) or f"a {type(made.value).__name__}"
        got = f"gives {value}"
    case = replace(with_needs(case, module) or case, covers=frozenset(checked.covers))
    return PossibleBug(case, got.replace(APPROX, "about ", 1)[:200])


def _named(name: str, error: BaseException | None) -> type | None:
    wanted = name.rpartition(".")[2]
    return next((kind for kind in type(error).__mro__ if kind.__name__ == wanted), None)


def _as_compared(recorder: CaseRecorder, case: Case, made: Attempt) -> Case:
    """The docstring's expectation in a test's terms: it may show a repr, or a rough float."""
    module, got = recorder.module, made.value

    def value_of(expression: str) -> object:
        attempt = module.attempt([*case.setup, expression], PATIENT, imports=case.imports)
        return None if attempt.error else attempt.value

    wanted = value_of(str(case.expected))
    rough = spell(wanted, module.names, roughly=True) or ""
    if rough.startswith(APPROX) or (type(got) is float and type(wanted) is int):
        exact = spell(wanted, module.names)
        case = replace(case, expected=f"{APPROX}({exact})" if APPROX in rough else exact)
    elif APPROX in rough:
        case = replace(case, expected=rough)
    if made.error or not module.check(case, PATIENT).error:
        return case
    if type(got) is float and type(wanted) is float:
        places = len(repr(wanted).partition(".")[2])
        if places > 1 and round(got, places) == wanted:  # 3.14 for pi
            return replace(case, expected=f"{APPROX}({wanted}, abs={1 / 10**places})")
    if type(got) is str and got == case.expected:  # its quotes were left out
        return replace(case, expected=repr(got))
    is_truth = got in (0, 1) if type(got) is int else type(got).__module__ == "numpy"
    if type(wanted) is bool and is_truth:
        return replace(case, call=f"bool({case.call})")
    shown = value_of(f"repr({case.call})")
    if isinstance(shown, str) and shown.replace('"', "'") == case.expected:
        return replace(case, call=f"repr({case.call})", expected=repr(shown))
    return case
