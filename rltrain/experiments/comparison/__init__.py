"""Runs grouped by the settings that differ, with statistics over seeds."""

from rltrain.experiments.comparison.comparing import compare
from rltrain.experiments.comparison.groups import Comparison

__all__ = ["Comparison", "compare"]
