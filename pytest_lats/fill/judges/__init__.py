"""From the nodes of a search to a winner.

The search asks its judge ``finds_winner`` after each answer, and ``conclude`` at the end. A node
that passes and may not win goes into ``set_aside``, whose reason is the model's next turn.
``tested`` judges a task that has tests, and ``documented`` a stub that has only its docstring. Both
leave the verdict itself to ``judge.decision.decide``.
"""
