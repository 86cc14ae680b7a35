"""Measurements behind docs/benchmarks.md. Run `python -m benchmarks --data FOLDER`."""
