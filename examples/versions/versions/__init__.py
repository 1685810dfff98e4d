"""Version numbers, and the ranges that select them."""
