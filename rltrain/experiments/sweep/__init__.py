"""A grid of runs, trained side by side, that can be stopped and run again."""

from rltrain.experiments.sweep.running import Sweep, sweep

__all__ = ["Sweep", "sweep"]
