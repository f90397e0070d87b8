"""Runs grouped by the settings that differ, with statistics over seeds."""

from rltrain.experiments.comparison.grouping import compare
from rltrain.experiments.comparison.results import Comparison

__all__ = ["Comparison", "compare"]
