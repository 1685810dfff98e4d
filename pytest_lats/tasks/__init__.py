"""What to edit, and what a model needs to know about it."""
