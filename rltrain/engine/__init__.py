"""Collecting experience and learning from it, as compiled programs."""
