"""The probe that looks for a counterexample to each property, with Hypothesis."""

import functools
from dataclasses import dataclass
from pathlib import Path

from pytest_lats.probes.suite.cases import ModuleAddress
from pytest_lats.probes.suite.running.deadline import Deadline
from pytest_lats.probes.suite.running.module import ModuleUnderTest
from pytest_lats.probes.values.apart import forked
from pytest_lats.probes.values.describe import is_deliberate
from pytest_lats.worker.protocol import Emit

_EXAMPLES = 300  # three times what the written test will try


@dataclass(frozen=True)
class Property:
    """For all ``arguments``, each a name and a strategy, ``claim`` is true."""

    subject: str
    name: str
    arguments: tuple[tuple[str, str], ...]
    claim: str
    imports: tuple[str, ...]


@dataclass(frozen=True)
class PropertyChecked:
    checked: Property
    counterexample: str = ""  # such as `is false for n = 0`, or empty if it held


@dataclass(frozen=True)
class CheckProperties:
    """Says nothing of a property whose inputs the code refuses, or that needs the outside."""

    address: ModuleAddress
    properties: tuple[Property, ...]
    seconds: float

    def start(self, root: Path, emit: Emit) -> None:
        deadline, module = Deadline(self.seconds), ModuleUnderTest(root, self.address)
        for at, each in enumerate(self.properties):
            share = deadline.left / (len(self.properties) - at)
            for event in forked(functools.partial(_check, module, each), share)[0]:
                emit(event)


def _check(module: ModuleUnderTest, checked: Property, emit: Emit) -> None:
    import hypothesis

    strategies = {"st": hypothesis.strategies}
    outcomes: list[str] = []  # the last is of the smallest failing input

    @hypothesis.settings(
        max_examples=_EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(**{name: eval(source, strategies) for name, source in checked.arguments})
    def holds(**arguments: object) -> None:
        module.state.accept_settings()  # Hypothesis seeds `random` and lifts the recursion limit
        given = [f"{name} = {value!r}" for name, value in arguments.items()]
        made = module.attempt([*given, checked.claim], 0.2, closely=len(outcomes) < 20)
        error = made.error
        refuses = error and (not isinstance(error, Exception) or is_deliberate(error))
        if refuses or made.touched or made.left or made.variables:
            raise _Inapplicable
        ending = f" raises {type(error).__name__}" if error else " is false"
        outcomes.append(f"{ending} for {', '.join(given)}")
        assert not error
        assert made.value

    try:
        holds()
    except AssertionError:
        emit(PropertyChecked(checked, outcomes[-1].strip()[:200]))
    except Exception:  # _Inapplicable, or Hypothesis found that the code is not repeatable
        return
    else:
        emit(PropertyChecked(checked))


class _Inapplicable(Exception):
    """The hints allow more than the code takes."""
