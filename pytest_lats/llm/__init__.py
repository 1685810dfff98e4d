"""Asking a model.

``model.open_model`` reads the settings and gives a ``Model``, whose ``ask`` takes a ``Prompt`` and
a ``Budget``. It redacts the prompt and looks for a reply in the ``cache`` (``base``). Failing that
it draws one from a ``program``, or from a server (``servers``, and ``chat`` for each request). The
model that runs on this machine (``embedded``, ``serve``) is one more server, started on first use.

The caps hold because each request reserves the most that it can use before it is sent, and is
charged before it gives that room back (``budget``).
"""
