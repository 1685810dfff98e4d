"""The one-step changes that small edits and mutants are made of."""
