"""The scikit-learn contract, over models."""
