"""Find a patch that passes by special-casing the tests. Nothing is run.

Code is a cheat by what it does with the tests, and not by a name that it uses.

- ``cases`` reads the tests' inputs and answers, and ``literals`` the values that code spells out.
- ``statements`` finds what the patch changes, and ``bodies`` the functions in that.
- ``accuse`` holds one against the other. ``tables`` finds recited answers, ``replays`` answers that
  ignore the arguments, ``tampering`` code that turns on the tests themselves, and ``examples`` an
  edit to a doctest.

Honest code has tables and special cases too, and a false charge withholds a right answer. So each
check has its exceptions, and `tests/benchmarks/cheats.py` counts both kinds of mistake.
"""
