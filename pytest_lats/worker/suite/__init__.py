"""The part of the suite job that runs the user's code, and so runs only in the confined child."""
