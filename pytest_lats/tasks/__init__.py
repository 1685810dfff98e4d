"""From failing tests to tasks: what to edit, and what a model needs to know about it.

``planner.py`` takes one run of the tests with coverage, and asks three things of each failure:

1. Does it need code that is not written yet? ``unwritten/`` says which.
2. Is the cause outside the code? ``diagnosis/`` finds out, and such a task is skipped.
3. Otherwise it is a bug. ``suspects/`` groups such failures, and ranks the places to look.

A task's targets say only where to look first. What may be read and edited is for ``access.py`` to
say, with ``testware.py``, ``generated.py`` and ``outdated.py``. ``sources.py`` is the index of the
project's code that all of these share, and ``changes.py`` is what git knows of it.
"""
