"""Putting the Python of a fence into a file, by name.

``splice.spliced`` is the way in. It takes these steps:

1. ``broken`` makes the file parse, if it did not.
2. ``matching`` finds the class of each method that came without one.
3. ``demos`` drops the code that only tries the edit out.
4. ``matching`` pairs each statement that is left with the file's statement of that name.
5. ``rewriting`` replaces each paired statement, and keeps what the reply omits from it, with
   ``wording`` for each line. ``elisions`` refuses one that has a comment where code was.
6. ``placing`` adds the statements that have no pair, and ``importing`` the imports.

Nothing is guessed. Whatever has no name, or two readings, raises Rejected with a sentence that
tells the model what to send instead. That costs one short turn, and a block can say anything.
"""
