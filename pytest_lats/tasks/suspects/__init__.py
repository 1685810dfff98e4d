"""Where the fault is likely to be, from one run of the tests with coverage.

1. ``sampling.py`` chooses the passing tests that are worth measuring beside the failing ones.
2. ``spectrum.py`` counts the failing and the passing tests of each line, for the Ochiai formula.
3. ``grouping.py`` splits the failures by likely cause.
4. ``indirect.py`` follows names, by ``references.py``, to what is used without being run.
5. ``ranking.py`` weighs all of those by the traceback, the tests' names and recent changes.
"""
