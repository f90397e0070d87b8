"""Benchmarks of rltrain alone: `python -m benchmarks.solo [FILTER ...]`."""
