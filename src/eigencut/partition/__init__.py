"""From a graph and its eigenvectors to clusters."""
