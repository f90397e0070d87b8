"""Any Gymnasium environment: stepped from Python, with one compiled call for each rollout."""

import logging
from typing import Any

import numpy as np
import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.engine.averages import Averages
from rltrain.engine.collector import Collector, OpenPool
from rltrain.engine.compiler.agent_programs import agent_program
from rltrain.engine.learner import Learner
from rltrain.engine.rows import Columns
from rltrain.engine.runner import CopiesJob, Pause, Rollouts
from rltrain.rl.loops import MAX_METRICS
from rltrain.runs.tensor_file import TensorFile

log = logging.getLogger(__name__)


class HostedRunner(Learner):
    def __init__(self, agent: Agent, seed: int, rollouts: Rollouts, open_pool: OpenPool) -> None:
        super().__init__(agent, seed)
        self._columns = Columns(agent.spaces, rollouts.length, agent.num_envs, agent.memory_width)
        inputs = [tf.TensorSpec((), tf.int64), *self._columns.specs.values()]
        xla = rollouts.xla and not rollouts.whole_episodes
        self._learn = agent_program(agent, "learn", self._learning, inputs, self.variables(), xla)
        self._collector = Collector(self, rollouts, self._columns, open_pool)

    @property
    def pending_steps(self) -> int:
        return self._collector.pending_steps

    def advance(self, until: int, pause: Pause) -> Averages:
        averages, reports = Averages(), np.zeros(MAX_METRICS + 1)
        while columns := self._collector.collect(averages, pause):
            steps, report = self._learn(np.int64(self._collector.tick), *columns.values())
            self.steps = int(steps)
            self.check(self._learn.facts, report)
            self._after_learning(columns)
            reports += report
            if self.steps >= until:
                break
        self.count(self._learn.facts, reports, averages)
        return averages

    def on_copies(self, job: CopiesJob) -> list[Any]:
        return job(self._collector)

    def snapshot(self) -> dict[str, np.ndarray]:
        return super().snapshot() | self._collector.snapshot()

    def restore(self, file: TensorFile, prefix: str) -> None:
        super().restore(file, prefix)
        saved = file.read_under(prefix)
        if saved.keys() - super().snapshot().keys():
            self._collector.restore(saved)
        else:
            log.warning("The run began on a compiled twin, and goes on with new, hosted episodes.")
            self._collector.tick = int(self.tick)

    def close(self) -> None:
        self._collector.close()

    def _after_learning(self, columns: dict[str, np.ndarray]) -> None:
        """Work on the host, once the agent has stored a rollout and learned from it."""

    def _learning(self, tick: tf.Tensor, *columns: tf.Tensor) -> tuple[Any, list[str]]:
        self.tick.assign(tick)
        names, report = self.learn(self._columns.rollout(columns))
        return [self.agent.steps.value(), report], names
