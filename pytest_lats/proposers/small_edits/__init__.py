"""Candidates one step from the code, which cost no tokens.

``operators/`` list the ways to change one piece of a function, each with how often it is the fix.
``edits`` turns those into valid, distinct edits, and ``values`` does so for the ``constants`` that
the function reads. ``ranking`` orders them by that weight and by how suspect their line is.
``screening`` tries them in waves, by swapping code inside one pytest, and ``proposer`` offers the
few that pass. The standard few edits of a function are also its mutants, for suites and the judge.
"""
