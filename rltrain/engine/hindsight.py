"""A hosted runner that also relabels each finished episode, for hindsight replay."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.engine.averages import Averages
from rltrain.engine.collector import OpenPool
from rltrain.engine.compiler.agent_programs import agent_program
from rltrain.engine.hosted import HostedRunner
from rltrain.engine.runner import Pause, Rollouts
from rltrain.envs import plain_data
from rltrain.envs.goals import GoalRules
from rltrain.envs.pool import Step
from rltrain.envs.relabelling import (
    LONGEST_PIECE,
    REWARDS,
    Arrival,
    Moment,
    Relabeller,
    ends_piece,
    first_piece,
    moments_of,
)
from rltrain.errors import RunFailed
from rltrain.rl.hindsight import HindsightReplay
from rltrain.runs.tensor_file import TensorFile
from rltrain.stop_signals import StopRequest

log = logging.getLogger(__name__)

# A compiled call has one shape, so a shorter piece repeats its steps.
_STEPS_IN_A_CALL = 64


class HindsightRunner(HostedRunner):
    def __init__(
        self, agent: Agent, seed: int, rollouts: Rollouts, open_pool: OpenPool, rules: GoalRules
    ) -> None:
        recipe = rollouts.recipe._replace(keep_info=plain_data.plain_copy)
        super().__init__(agent, seed, rollouts._replace(recipe=recipe), open_pool)
        self._seed, self._stack = seed, recipe.config.frame_stack
        goals, n_step = agent.params.hindsight, agent.params.n_step
        self._relabeller = Relabeller(rules, goals, n_step)
        self._lane_length = agent.params.replay_slots(agent.num_envs, self._stack)
        # For each copy: the `info` of steps on their way to the replay, and the steps that are in
        # it without labels.
        self._infos: list[list[Any]] = [[] for _ in range(agent.num_envs)]
        self._waiting: list[list[Moment]] = [[] for _ in range(agent.num_envs)]
        # The copies that may have a piece to relabel.
        self._due: set[int] = set()
        inputs = [
            tf.TensorSpec((), tf.int64),
            tf.TensorSpec([_STEPS_IN_A_CALL], tf.int64),
            tf.TensorSpec([_STEPS_IN_A_CALL, goals, REWARDS + n_step]),
        ]
        self._windows_in_episode = max(1, (agent.setup.task.time_limit or LONGEST_PIECE) // n_step)
        purpose, variables = ["label", self._windows_in_episode], self.variables()
        self._write = agent_program(agent, purpose, self._writing, inputs, variables, rollouts.xla)
        self._collector.after_step = self._keep_infos

    def advance(self, until: int, pause: Pause) -> Averages:
        # A signal may have cut the last relabelling short.
        self._relabel_what_is_due()
        return super().advance(until, pause)

    def snapshot(self) -> dict[str, np.ndarray]:
        unlabelled = plain_data.to_array([self._infos, self._waiting, self._relabeller.arrival])
        return super().snapshot() | {"unlabelled": unlabelled}

    def restore(self, file: TensorFile, prefix: str) -> None:
        super().restore(file, prefix)
        self._infos, waiting, arrival = plain_data.from_array(file.read(f"{prefix}unlabelled"))
        self._waiting = [list(map(Moment._make, moments)) for moments in waiting]
        self._relabeller.arrival, self._due = Arrival(*arrival), set(range(len(waiting)))

    def _keep_infos(self, step: Step) -> None:
        for infos, info, time in zip(self._infos, step.infos, step.time.tolist(), strict=True):
            if time >= 0:
                infos.append(info)

    def _after_learning(self, columns: Mapping[str, np.ndarray]) -> None:
        for copy, moments in enumerate(moments_of(columns, self._infos, self._stack)):
            self._waiting[copy] += moments
            if any(moment.time == 0 or ends_piece(moment) for moment in moments):
                self._due.add(copy)
            # A vector environment's spare steps either wait for the next rollout, or are dropped.
            del self._infos[copy][: len(moments) if self._collector.holds_rows else None]
        self._relabel_what_is_due()

    def _relabel_what_is_due(self) -> None:
        try:
            for copy in sorted(self._due):
                while count := first_piece(self._waiting[copy]):
                    self._relabel(copy, self._waiting[copy], count)
                    del self._waiting[copy][:count]
                self._due.remove(copy)
        except RunFailed as failure:
            if not StopRequest.received():
                raise
            log.warning("%s", failure)

    def _relabel(self, copy: int, waiting: Sequence[Moment], count: int) -> None:
        def ask(function: Any) -> Any:
            return self._collector.run(function, [copy])[0]

        rng = np.random.default_rng([self._seed, self._collector.tick, copy, len(waiting)])
        labels = self._relabeller(waiting[:count], ask, rng)
        # A step takes one slot, and the first of an episode one more.
        position = np.cumsum([1 + (moment.time == 0) for moment in waiting])
        age = position[-1] - position[:count] + 1
        held = np.flatnonzero(age < self._lane_length)
        for first in range(0, len(held), _STEPS_IN_A_CALL):
            rows = np.resize(held[first : first + _STEPS_IN_A_CALL], _STEPS_IN_A_CALL)
            self._write(np.int64(copy), age[rows], labels[rows])

    def _writing(self, lane: tf.Tensor, age: tf.Tensor, labels: tf.Tensor) -> tuple[Any, None]:
        agent, params = self.agent, self.agent.params
        (replay,) = agent.parts(HindsightReplay).values()
        entries = replay.relabel(lane, age, labels)[:: params.hindsight]
        # The normalisers must know relabelled goals and rewards too: real ones may never vary.
        sample = replay.read(entries, params.n_step, params.gamma, agent.reward_scale.clipped)
        agent.inputs.observe(sample.observation)
        if_repeated = sample.reward / tf.maximum(1 - sample.discount, 1 / self._windows_in_episode)
        agent.reward_scale.leave_room_for(if_repeated)
        return [lane], None
