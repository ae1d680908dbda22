"""Clustering by kd-tree landmarks and an autoencoder."""
