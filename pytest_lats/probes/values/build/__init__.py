"""Arguments for real code, as source text.

``signatures.py`` turns each parameter into a *slot*, and ``builder.py`` draws a *term* for it:
source text in a tree whose parts can be replaced (``terms.py``). A hint decides where there is one
(``from_hints.py``). Otherwise what the code does with the value does (``uses.py``,
``from_uses.py``). What a parameter is called decides nothing: a slot remembers the values that the
code accepted, and draws them again.

``clues.py`` and ``texts.py`` give strings the form that the code parses, and ``scalars.py`` holds
the ordinary values. ``catalog.py`` knows the project's classes, ``stand_ins.py`` makes files,
streams and stubs, and ``reading.py`` makes terms of calls that a person wrote.

The shares passed to ``Builder.sometimes`` only keep each source of values in play. Coverage decides
which values are kept, so their exact sizes matter little.
"""
