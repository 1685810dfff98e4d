"""Call a patch that passes on inputs that the tests do not have.

``run`` calls the patch, the old code and any rivals on the same inputs, and gives one ``Row`` for
each input. ``compare`` reads the rows: what changed for the worse, and where rivals differ.
``showing`` puts a row into words, or into a test. ``places`` says which statements changed, so
that inputs can be aimed at them.
"""
