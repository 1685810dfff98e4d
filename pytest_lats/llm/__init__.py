"""Asking a model: the client, the embedded server, the budget and the cache."""
