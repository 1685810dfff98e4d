"""How good a candidate is: reward, verification, cheats and the challenge."""
