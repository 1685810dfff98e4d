"""The one-step changes that small edits and mutants are made of.

An operator yields the changes to one expression: ``expressions`` change its shape, and ``leaves``
one name or literal. ``statements`` has the changes to a whole statement. All write their text with
a ``Site``, and take other names and literals from a ``Scope``.

To add an operator, write it and list it here.
"""

import ast
from collections.abc import Callable, Iterator

from pytest_lats.proposers.small_edits.operators import expressions, leaves
from pytest_lats.proposers.small_edits.operators.scope import Scope
from pytest_lats.proposers.small_edits.operators.site import Change, Site

Operator = Callable[[Site, Scope, ast.expr], Iterator[Change]]

# Only these yield standard mutants, so the dearer ones are not run for a suite.
FOR_MUTANTS: tuple[Operator, ...] = (expressions.changes, leaves.changes)
FOR_VALUES: tuple[Operator, ...] = (*FOR_MUTANTS, leaves.other_names)
FOR_FUNCTIONS: tuple[Operator, ...] = (*FOR_VALUES, expressions.additions, leaves.substitutes)
