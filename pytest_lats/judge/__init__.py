"""How good a candidate is, from its reward to its verdict.

During the search, ``reward`` scores each run, and ``progress`` sees a gain that the score hides.
A patch that passes its tests is then looked at once: ``gather`` fills one ``Evidence`` value, and
``decision.decide`` turns that into a verdict. The evidence comes from:

- ``cheats/``: whether the code special-cases the tests, read without running it;
- ``examples``: the examples in docstrings, run as tests;
- ``challenge/``: the old code, the patch and its rivals, called on the same new inputs;
- ``strength``: the changed lines that the tests run, and the mutants that they kill;
- ``guards`` and ``callers``: what the patch takes away, and the calls that it leaves behind;
- ``verify``: the gate, a fresh pytest on the whole suite.

A verdict changes later in only two ways. A step of large work stays `partial` until the other
tests of its code pass too (fill/gains.py, fill/ledger.py), and the user can settle an unpinned edit
in a review (fill/combine.py).

``wording`` says what was seen. Nothing here knows of the search's tree.
"""
