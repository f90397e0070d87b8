"""Environments: spaces as arrays, hosted copies and compiled twins."""
