"""Putting the Python of a fence into a file, by name.

``splice.spliced`` is the way in. It takes these steps:

1. ``broken`` makes a file parse, if it did not.
2. ``matching`` finds the class that each bare method belongs to, and pairs each statement of the
   reply with the file's statement of that name.
3. ``demos`` drops the code that only tries the edit out.
4. ``rewriting`` replaces each paired statement, and keeps what the reply omits from it.
   ``elisions`` refuses one that has a comment where code was.
5. ``placing`` adds the statements that have no pair, and ``importing`` the imports.

Nothing is guessed. Whatever has two readings raises Rejected, with a sentence for the model that
says what to send instead.
"""
