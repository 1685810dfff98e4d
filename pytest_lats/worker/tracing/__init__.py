"""What a coverage run records of each test: its lines, and what it asked of its surroundings."""
