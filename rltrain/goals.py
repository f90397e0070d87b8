"""Functions to name in `env.compute_reward` and `env.compute_terminated`."""

from typing import Any

import numpy as np


def reached(achieved: np.ndarray, desired: np.ndarray, info: Any, distance: float) -> np.ndarray:
    """Whether the goal is within `distance`."""
    return np.linalg.norm(achieved - desired, axis=-1) <= distance


def sparse(achieved: np.ndarray, desired: np.ndarray, info: Any, distance: float) -> np.ndarray:
    """0 within `distance` of the goal, and -1 elsewhere."""
    return reached(achieved, desired, info, distance) - 1.0
