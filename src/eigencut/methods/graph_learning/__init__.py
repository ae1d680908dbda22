"""Clustering by learning a graph from rows to anchors."""
