"""How good a candidate is, from its reward to its verdict.

During the search, ``reward`` scores each run, and ``progress`` sees a gain that the score hides.
A patch that passes its tests is then looked at once: ``gather`` fills one ``Evidence`` value, and
``decision.decide`` turns that into a verdict. Nothing else decides. The evidence comes from:

- ``cheats/``: whether the code special-cases the tests, read without running it;
- ``examples``: the examples in docstrings, run as tests;
- ``challenge/``: the old code, the patch and its rivals, called on the same new inputs;
- ``strength``: the changed lines that the tests run, and the mutants that they kill;
- ``guards`` and ``callers``: what the patch takes away, and the calls that it leaves behind;
- ``verify``: the gate, a fresh pytest on the whole suite.

``wording`` says what was seen. Nothing here knows of the search's tree.
"""
