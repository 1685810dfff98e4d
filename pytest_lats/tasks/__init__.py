"""From failing tests to tasks: what to edit, and what a model needs to know about it.

``planner.py`` takes one run of the tests with coverage, and asks three things of each failure:

1. Does it need code that is not written yet? ``unwritten/`` says which.
2. Is the cause outside the code? ``diagnosis/`` finds out, and such a task is skipped.
3. Otherwise it is a bug. ``suspects/`` groups such failures, and ranks the places to look.

For a large model, ``together.py`` then joins the tasks that fit one prompt.

A task's targets say only where to look first. The boundaries are elsewhere: ``readable.py`` says
what a model may read, and ``access.py`` what a patch may edit, with the help of ``testware.py``,
``generated.py`` and ``outdated.py``. ``named.py`` reads what the user opens with --lats-target.

The rest is what the whole package knows of a project. ``index.py`` is the index of its source, to
which ``sources.py`` adds what is code and what is a test. ``changes.py`` asks git, ``examples.py``
reads docstrings, and ``libraries.py`` knows the dependencies.
"""
