"""The imports and fixtures that a case needs in order to run in a test file."""

import builtins
import re
import sys
import textwrap
from dataclasses import replace
from types import ModuleType

from pytest_lats.patch.names import globals_read
from pytest_lats.probes.suite.cases import Case
from pytest_lats.probes.suite.running.fixtures import BUILT_IN
from pytest_lats.probes.suite.running.module import ModuleUnderTest


def with_needs(case: Case, module: ModuleUnderTest) -> Case | None:
    """None if the case uses a name that has no source."""
    given = {line.split()[-1].partition(".")[0]: line for line in case.imports}
    if freezer := module.address.freezer:
        given[freezer.statement.split()[-1]] = freezer.statement
    imports, fixtures = [], []
    body = textwrap.indent("\n".join([*case.statements, case.decorator]), " ")
    for name in sorted(globals_read(f"def test():\n{body}")):
        if name in BUILT_IN or name in module.fixtures:
            fixtures.append(name)
        elif name in given:
            imports.append(given[name])
        elif name in module.names:
            imports.append(_import(name, module))
        elif not hasattr(builtins, name):
            return None
    return replace(case, imports=tuple(imports), fixtures=tuple(fixtures))


def _import(name: str, module: ModuleUnderTest) -> str:
    value = module.names[name]
    if type(value) is ModuleType:
        package, _, last = value.__name__.rpartition(".")
        alias = f" as {name}" if last != name else ""
        return f"from {package} import {last}{alias}" if package else f"import {last}{alias}"
    try:
        home = str(value.__module__)
    except Exception:  # a constant, or an object that hides its attributes
        home = ""
    # pathlib._local is pathlib to its users, and _io is io.
    places = [home.partition("._")[0].lstrip("_"), home]
    if all(home != each.__name__ for each in module.neighbours):
        places.insert(0, re.split("[._]", home)[0])  # and pydantic_core is pydantic
    for place in places:
        found = getattr(sys.modules.get(place), name, None)
        if found is value or (found and place == "datetime"):  # the clock may be frozen
            return f"from {place} import {name}"
    return f"from {module.address.name} import {name}"
