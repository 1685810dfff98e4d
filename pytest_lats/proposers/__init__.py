"""Where candidates come from.

``model/`` asks a model, in the words of ``prompts.py`` and with the failures as ``reflections.py``
tells them. ``replies/`` reads its answer into a patch. ``small_edits/`` needs no model: it changes
one operator, name or constant at a time. Each gives a ``Candidate``, which the job then runs.
"""
