"""The probe that imports the module and says what there is to cover."""

from dataclasses import dataclass
from pathlib import Path

from pytest_lats.probes.suite.cases import ModuleAddress
from pytest_lats.probes.suite.running.meter import Meter
from pytest_lats.probes.suite.running.module import ModuleUnderTest
from pytest_lats.worker.protocol import Emit


@dataclass(frozen=True)
class Goals:
    goals: frozenset[str]
    absent: frozenset[str]  # of the names that were asked about


@dataclass(frozen=True)
class ImportFailed:
    reason: str


@dataclass(frozen=True)
class FindGoals:
    address: ModuleAddress
    names: tuple[str, ...]  # of subjects, which may be defined only on another platform

    def start(self, root: Path, emit: Emit) -> None:
        name = self.address.name
        try:
            module = ModuleUnderTest(root, self.address)
        except BaseException as error:  # SystemExit and pytest's Skipped too
            emit(ImportFailed(f"importing {name} raises {type(error).__name__}: {error}"))
            return
        if Path(module.filename).resolve() != (root / self.address.path).resolve():
            emit(ImportFailed(f"`import {name}` finds another file; rename the module"))
            return
        absent = (each for each in self.names if each.partition(".")[0] not in vars(module.module))
        emit(Goals(Meter(module.filename).goals, frozenset(absent)))
