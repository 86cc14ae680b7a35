"""Things done with an estimator and a table. Their results are plain data, for a command to print."""
