"""Run the probes of a suite on a module in a fork of this process, with no worker and no pytest."""

import textwrap

from pytest_lats.patch.files import SourceFile
from pytest_lats.probes.suite.cases import Case, ModuleAddress
from pytest_lats.probes.suite.explore.orders import SubjectOrder
from pytest_lats.probes.suite.explore.probe import Explore
from pytest_lats.probes.suite.mutate import Killed, TryMutants
from pytest_lats.probes.suite.running.meter import Meter
from pytest_lats.probes.values.apart import forked
from pytest_lats.suite.scope import SuiteScope, body_lines

AMPLE = 600  # seconds; each search here ends by itself, so a slow machine finds the same cases


class Module:
    def __init__(self, folder, source, name="subject"):
        self.root, self.address = folder, ModuleAddress(name, f"{name}.py")
        data = textwrap.dedent(source).encode()
        (folder / self.address.path).write_bytes(data)
        self.scope = SuiteScope(SourceFile(self.address.path, data))
        self.goals = self.scope.goals(Meter(str(folder / self.address.path)).goals)
        self.mutants = tuple(self.scope.mutants(self.goals))

    def run(self, probe):
        events, finished = forked(lambda emit: probe.start(self.root, emit), AMPLE)
        assert finished
        return events

    def explore(self, **options):
        orders = []
        for name, units in self.scope.bodies.items():
            lines = {str(line) for unit in units for line in body_lines(unit)}
            goals = frozenset(goal for goal in self.goals if goal.partition(">")[0] in lines)
            starts = tuple(unit.node.lineno for unit in units)
            orders.append(SubjectOrder(name, starts, goals, is_untested=True))
        events = self.run(Explore(self.address, tuple(orders), AMPLE, **options))
        return [event for event in events if isinstance(event, Case)]

    def survivors(self, cases):
        events = self.run(TryMutants(self.address, tuple(cases), self.mutants, AMPLE, 1))
        killed = {event.mutant for event in events if isinstance(event, Killed) and event.by}
        return [mutant.description for mutant in self.mutants if mutant.id not in killed]
