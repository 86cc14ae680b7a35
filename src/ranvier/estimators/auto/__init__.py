"""`AutoClassifier` and `AutoRegressor`: a portfolio of networks, blended on rows they did not learn from."""
