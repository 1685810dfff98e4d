"""Private copies of the project: what they hold, where they lie, and how they are put back."""
