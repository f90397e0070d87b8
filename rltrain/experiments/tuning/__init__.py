"""Hyperparameter search, which can be stopped and continued, and writes the best config."""

from rltrain.experiments.tuning.search import tune
from rltrain.experiments.tuning.standings import Tuning

__all__ = ["Tuning", "tune"]
