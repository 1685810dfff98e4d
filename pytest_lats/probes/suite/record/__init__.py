"""From an input to a case: what a test can rely on, and what it must isolate.

``recorder.py`` runs the input. ``isolation.py`` adds the ``monkeypatch`` lines and the frozen clock
that it proves to need, or refuses it. ``looks.py`` says what there is to observe afterwards, and
``errors.py`` which errors may be expected. A docstring's example brings its own expectation, which
``promises.py`` checks. Last, ``imports.py`` completes the case, and it is run once more as written.
"""
