"""Whether something other than the code makes a test fail. A search would only bend sound code.

Diagnosis is one loop, in ``run.py``: change one thing, and run the test again. What the failing
run asked of its surroundings says which changes are worth a run, so most failures need none.

- ``variables.py`` sets a variable that was looked up and not found.
- ``files.py`` takes away a file that was loaded: a leftover, an LFS pointer, a compiled module.
- ``raised_warnings.py`` lets a warning stay a warning.

Two kinds of cause show without a run. ``obstacles.py`` reads the error, such as a missing module,
and ``doctests.py`` finds a test that contradicts the function's own example. ``undoing.py`` comes
after the search, and notices a patch that takes back a deliberate change.
"""
