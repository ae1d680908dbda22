"""What the two landmark methods share."""
