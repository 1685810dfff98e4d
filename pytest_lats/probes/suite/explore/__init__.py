"""The search for inputs that reach more of a module and kill more of its mutants.

An input is a *sequence* of statements that ends in a call (``sequences.py``). ``probe.py`` gives
each function turns at its ``search.py``, which starts from the project's own values (``seeds.py``)
and goes on from each sequence that reached something new. It changes such a sequence at random
(``changes.py``), aims it at a comparison that it met (``comparisons.py``, ``steering.py``), or
mends what made it fail (``repairs.py``). When coverage has had its time, the same search feeds
``killing.py``, which looks for inputs on which a live mutant behaves differently. Those two make a
*pass*, and passes follow each other while they find cases. ``keeping.py`` says which sequences
become cases, after ``trials.py`` has made each as plain as it can be.
"""
