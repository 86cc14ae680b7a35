"""The compiled kernels and the Python that drives them. Nothing else imports Numba."""
