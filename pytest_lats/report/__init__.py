"""A result, shown: terminal, JSON, page and GitHub."""
