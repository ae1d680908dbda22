"""Adaptive clustering in a space of random Fourier features."""
