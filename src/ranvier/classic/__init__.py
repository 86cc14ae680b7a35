"""Networks with dynamics of their own, which no solver trains: the Hopfield memory."""
