"""Turning signals into a request to save and stop."""

from rltrain.stop_signals import StopRequest

__all__ = ["StopRequest"]
