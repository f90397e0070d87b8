"""Runs an agent against environments, as compiled programs."""
