"""Arguments for real code, as source: from its hints, its use of them, and their names."""
