"""The steps that every method is made of, one module a stage."""
