"""The probes behind ``--lats-suite``, which run the user's code in a confined worker.

Some need no pytest session, which would cost a case many times its own time. ``survey.py`` imports
the module and lists its goals. ``explore/`` searches for inputs, and ``record/`` makes cases of
them. ``replay.py`` runs the cases in a new interpreter, ``mutate.py`` runs them against mutants,
and ``properties.py`` tries properties. All of these run statements through ``running/``.

The others work in a real session, on tests that exist as text: ``existing.py`` measures what
tests cover and kill, and ``written.py`` watches a model's tests.
"""
