"""The fitted model, how it labels rows, and its file."""
