"""The weighted graph over the representatives, built or given."""
