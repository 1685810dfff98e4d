"""The tree search, free of pytest and models."""
