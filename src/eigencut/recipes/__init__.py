"""Each method as a short sequence of stages, and the fitted model that they share."""
