"""What the training loop drives, and the part that both kinds of environment share."""

import logging
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.errors import RunFailed
from rltrain.rl.actions import to_environment
from rltrain.rl.loops import pack
from rltrain.rl.random import Random
from rltrain.rl.rollout import Observation, Rollout
from rltrain.rl.state import Stateful, variable, zeros
from rltrain.runs.tensor_file import TensorFile
from rltrain.training.tally import Tally

log = logging.getLogger(__name__)

Pause = Callable[[], bool]


class Runner(Protocol):
    @property
    def steps(self) -> int:
        """Steps that the agent has learned from."""

    @property
    def pending_steps(self) -> int:
        """Steps of a rollout that is not finished yet."""

    @property
    def updates(self) -> int: ...

    def advance(self, until: int, pause: Pause) -> Tally:
        """Act and learn, one rollout at least, until step `until` or until `pause()`.

        Where it stops has no effect on what follows.
        """

    def variables(self) -> dict[str, tf.Variable]: ...

    def snapshot(self) -> dict[str, np.ndarray]:
        """The state that is not in `variables`."""

    def restore(self, file: TensorFile, prefix: str) -> None:
        """Take up a snapshot, once the variables are back."""

    def close(self) -> None: ...


class Driver(Stateful):
    """Gives an agent its random numbers, and checks and counts what it reports."""

    def __init__(self, agent: Agent, seed: int) -> None:
        agent.start_training()
        self.agent = agent
        self.seed = variable(seed, tf.int64)
        self.tick = zeros((), tf.int64)
        self.steps = self.updates = 0
        self._has_cut = False
        config = agent.setup.config
        self.rollout_steps = agent.params.rollout(agent.num_envs)
        self.whole_episodes = self.rollout_steps is None
        uncapped = self.whole_episodes and agent.setup.task.time_limit is None
        self.cap = config.env.cap if uncapped else None

    def step_random(self, tick: tf.Tensor) -> Random:
        """Each copy's numbers for one step."""
        return self._random(0, tick).per_row(self.agent.num_envs)

    def act(self, observation: Observation, random: Random) -> tuple[tf.Tensor, tf.Tensor]:
        """The action as the agent sees it, and as the environment does."""
        action = self.agent.act(observation, random)
        return action, to_environment(self.agent.spaces.actions, action)

    def learn(self, batch: Rollout) -> tuple[list[str], tf.Tensor]:
        names, report = pack(self.agent.train(batch, self._random(1, self.tick)))
        return names, tf.cast(report, tf.float64)

    def check(self, names: Sequence[str], report: np.ndarray) -> None:
        if not np.isfinite(report).all():
            # Losses first: the other figures only follow them.
            faults = [
                name
                for name, total in zip(names, report[1:], strict=False)
                if not np.isfinite(total)
            ]
            culprit = min(faults, key=lambda name: (not name.startswith("loss/"), "norm" in name))
            raise RunFailed(
                f"{culprit} became non-finite at step {self.steps:,}. Try a lower "
                "params.learning_rate, or env.normalize_obs and env.normalize_reward."
            )

    def count(self, names: Sequence[str], report: np.ndarray, tally: Tally) -> None:
        self.updates += round(report[0])
        for name, total in zip(names, report[1:], strict=False):
            tally.add(name, total, report[0])

    def report_cut(self, length: int) -> None:
        if not self._has_cut:
            log.warning(
                "An episode was cut at %s steps, and is learned from and reported as if it had "
                "ended there. env.episode_cap sets the length.",
                f"{length:,}",
            )
        self._has_cut = True

    def snapshot(self) -> dict[str, np.ndarray]:
        return {"updates": np.array(self.updates)}

    def restore(self, file: TensorFile, prefix: str) -> None:
        self.steps = int(self.agent.steps)
        self.updates = int(file.read(f"{prefix}updates"))

    def _random(self, use: int, tick: tf.Tensor) -> Random:
        return Random(self.seed).fork(2 * tick + use)
