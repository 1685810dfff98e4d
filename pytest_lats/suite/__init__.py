"""``--lats-suite``: write a test file for code that exists.

``job.py`` takes the modules that ``spec.py`` finds, and does this for each:

1. ``scope.py`` says which functions to call, which lines and branches (the *goals*) to measure,
   and which mutants to kill. ``measurements.py`` learns what the user's tests already achieve.
2. ``rounds.py`` grows the suite. A large model writes first (``conversation.py``); its replies make
   up a ``draft.py``, and ``vetting.py`` keeps the tests that pass, are safe and add something.
   Then a search finds *cases*, which are inputs with what the code gives for them, and
   ``choose.py`` picks the few that reach or kill what is left.
3. ``writing/`` turns the cases into tests, and adds them and the model's to the test file.
4. ``verify.py`` runs every new file in a fresh pytest, before and after the user's tests.

None of the user's code runs in this process: ``probing.py`` sends that work to ``probes/suite/``.
All that is said to a model is in ``prompts.py``.
"""
