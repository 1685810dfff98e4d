"""``--lats-fill``: from failing tests and stubs to one verified patch.

``job.py`` is one loop. It takes the remaining failures that fit one prompt, searches, keeps what
was verified, and looks again. ``survey.py`` runs the failures under coverage for it, and
``state.py`` records how each task ended: ``backlog.py`` says what is still to do, and ``ledger.py``
holds what has been done.

``solve.py`` takes one task from its tests to its verdict. ``problem.py`` presents the task to the
tree search, ``evaluation.py`` gives each candidate its reward, and ``judges/`` decide on those that
pass. A candidate that passes only some of the tests may still be kept: see ``gains.py``.
"""
