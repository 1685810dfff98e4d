"""Running candidates: copies, workers, confinement and check counting."""
