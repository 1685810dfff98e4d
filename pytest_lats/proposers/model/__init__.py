"""Candidates from a model, or from the project's own ``pytest_lats_propose``.

``proposer.py`` keeps the record of a task's tries, and ``tries.py`` runs those of one node. Each
starts from a ``View``: a node's program, with its failures and its suspects.

For a large model a node is a conversation. ``conversation.py`` takes one try from message to
candidate, ``messages.py`` gathers the facts for each message, ``packing.py`` chooses the code to
show, and ``reading.py`` answers requests for more.

A small model cannot follow a conversation. ``narrow.py`` asks it for one place at a time, with the
little context that ``excerpts.py`` picks. The wording for both is in ``proposers/prompts.py``.
"""
