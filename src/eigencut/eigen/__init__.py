"""Solvers for a graph's smoothest eigenvectors."""
