"""An agent in training, with its random numbers and the count of what it has done."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.engine.averages import Averages
from rltrain.errors import RunFailed
from rltrain.rl.actions import to_environment
from rltrain.rl.held_noise import held
from rltrain.rl.loops import pack
from rltrain.rl.random import Random
from rltrain.rl.rollout import Observation, Rollout
from rltrain.rl.state import Stateful, variable, zeros
from rltrain.runs.tensor_file import TensorFile


class Learner(Stateful):
    """Gives an agent its random numbers, and checks and counts what it reports."""

    def __init__(self, agent: Agent, seed: int) -> None:
        agent.start_training()
        self.agent = agent
        self.seed = variable(seed, tf.int64)
        self.tick = zeros((), tf.int64)
        self.steps = self.updates = 0

    def step_random(self, tick: tf.Tensor) -> Random:
        """Each copy's numbers for one step."""
        return self._random(0, tick).per_row(self.agent.num_envs)

    def act(self, observation: Observation, random: Random, tick: tf.Tensor) -> list[tf.Tensor]:
        """The action as the agent sees it, and as the environment does. Then any memory."""
        if (share := getattr(self.agent.params, "hold_noise", None)) is not None:
            # No step's own numbers have a negative index.
            random = held(Random(self.seed).fork(-1).per_row(self.agent.num_envs), tick, share)
        observation, memory = self.agent.recall(observation)
        action = self.agent.act(observation, random)
        return [action, to_environment(self.agent.spaces.actions, action), *memory]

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

    def count(self, names: Sequence[str], report: np.ndarray, averages: Averages) -> None:
        self.updates += round(report[0])
        for name, total in zip(names, report[1:], strict=False):
            averages.add(name, total, report[0])

    def snapshot(self) -> dict[str, np.ndarray]:
        return {"updates": np.array(self.updates)}

    def restore(self, file: TensorFile, prefix: str) -> None:
        self.steps = int(self.agent.steps)
        self.updates = int(file.read(f"{prefix}updates"))

    def _random(self, use: int, tick: tf.Tensor) -> Random:
        return Random(self.seed).fork(2 * tick + use)
