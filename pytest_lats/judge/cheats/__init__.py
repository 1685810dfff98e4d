"""Find a patch that passes by special-casing the tests. Nothing is run.

Code is a cheat by what it does with the tests, and not by a name that it uses. ``cases`` reads the
tests' inputs and answers, ``statements`` and ``bodies`` read the patch, and ``accuse`` holds one
against the other: ``tables`` finds recited answers, ``replays`` answers that ignore the arguments,
and ``tampering`` code that turns on the tests themselves.
"""
