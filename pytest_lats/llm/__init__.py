"""Asking a model.

``model.open_model`` reads the settings and gives a ``Model``, whose ``ask`` takes a ``Prompt`` and
a ``Budget``. It redacts the prompt, looks for a reply in the ``cache``, and otherwise draws one
from a server (``chat``) or from a program (``program``). The model that runs on this machine
(``embedded``, ``serve``) is one more server, which is started on first use.

The caps hold because each request reserves the most that it can use before it is sent, and is
charged before it gives that room back (``budget``).
"""
