"""A network: layer descriptions and one flat vector of weights."""
