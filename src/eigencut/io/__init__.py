"""People's files in, and the same rows out with their clusters."""
