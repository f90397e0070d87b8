"""What the training loop drives, and what a runner is told."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from rltrain.engine.averages import Averages
from rltrain.envs.copies import Recipe
from rltrain.runs.tensor_file import TensorFile

Pause = Callable[[], bool]
# Given a `Collector`, it returns something for each of its copies.
CopiesJob = Callable[[Any], list[Any]]


class Rollouts(NamedTuple):
    """How experience is to be collected."""

    length: int | None  # steps of each copy, or None for a whole episode
    recipe: Recipe
    xla: bool

    @property
    def whole_episodes(self) -> bool:
        return self.length is None


class Runner(Protocol):
    @property
    def steps(self) -> int:
        """Steps that the agent has learned from."""

    @property
    def pending_steps(self) -> int:
        """Steps of a rollout that is not finished yet."""

    @property
    def updates(self) -> int: ...

    def advance(self, until: int, pause: Pause) -> Averages:
        """Act and learn, one rollout at least, until step `until` or until `pause()`.

        Where it stops has no effect on what follows.
        """

    def on_copies(self, job: CopiesJob) -> list[Any]:
        """Do the job where the copies that train may be used."""

    def variables(self) -> dict[str, tf.Variable]: ...

    def snapshot(self) -> dict[str, np.ndarray]:
        """The state that is not in `variables`."""

    def restore(self, file: TensorFile, prefix: str) -> None:
        """Take up a snapshot, once the variables are back."""

    def close(self) -> None: ...
