"""The scikit-learn estimators: they validate, call one recipe and keep its model."""
