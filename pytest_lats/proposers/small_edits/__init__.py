"""Candidates one step from the user's code, which cost no tokens.

1. ``operators/`` list the ways to change one expression or statement, each with a weight.
2. ``edits`` applies them to a function, and keeps the changes that give a valid, new program.
   ``constants`` finds the values that are set at import, and ``values`` changes those.
3. ``ranking`` orders the edits by their weight and by how suspect their line is.
4. ``screening`` tries them in waves, by swapping code inside one pytest.
5. ``proposer`` offers the likeliest edit that passes, with its rivals, for the judge to compare.

A few of the edits are the standard mutants. Suites are scored by them, and the judge uses them to
tell whether the tests pin a patch.
"""
