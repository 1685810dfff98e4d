"""Code of ours that runs beside the tests, in a worker's process.

A probe is a frozen dataclass with a ``start`` method (``worker.protocol.Probe``). It travels in a
``RunRequest``, and what it finds comes back in ``Run.events``. The worker knows no probe by name.

- ``challenge/`` calls the old and the patched code on the same inputs.
- ``suite/`` explores a module, records test cases and runs mutants.
- ``screen.py`` tries hundreds of small edits in one pytest session.
- ``watch_value.py`` answers a model's ``VALUE`` request.
- ``swap.py`` puts an edit or a mutant into a live function, for the screen and for suites.
- ``values/`` builds, varies and describes the values that the others pass around.
"""
