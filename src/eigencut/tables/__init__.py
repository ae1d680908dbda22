"""A table's columns: their roles, their preparation and their profiles."""
