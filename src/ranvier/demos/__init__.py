"""Short lessons that run offline. Each has a `run` that gives its lines of text."""
