"""Configs: schema, loading and overrides. Knows no algorithm."""
