"""A twin environment: acting, stepping and learning are one program."""

import hashlib
import time
from contextlib import ExitStack
from typing import Any

import numpy as np
import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.engine.averages import CAPPED, LENGTH, RETURN, Averages
from rltrain.engine.compiler.agent_programs import agent_program
from rltrain.engine.learner import Learner
from rltrain.engine.runner import CopiesJob, Pause, Rollouts
from rltrain.envs.episode_cap import EpisodeCap
from rltrain.envs.task import Task
from rltrain.envs.twins import TOY_TEXT, classic
from rltrain.envs.twins.base import Twin
from rltrain.envs.twins.toy_text import ToyText
from rltrain.errors import InputError, RunFailed
from rltrain.networks.network import Network
from rltrain.rl.loops import MAX_METRICS
from rltrain.rl.rollout import MEMORY, Observation, Rollout, rollout_specs
from rltrain.rl.state import variable, zeros

# Python gets control back about this often, to see signals and the clock.
_CALL_SECONDS = 0.2


def make_twin(task: Task) -> tuple[Twin, str]:
    """The twin, and a name that tells it from every other."""
    assert task.twin is not None
    if task.twin != TOY_TEXT:
        return getattr(classic, task.twin)(), task.twin
    assert task.model is not None
    tables = b"".join(
        np.ravel(table).tobytes() for table in vars(task.model()).values() if table is not None
    )
    return ToyText(task.model(), task.spaces.masked), hashlib.sha256(tables).hexdigest()


class CompiledRunner(Learner):
    pending_steps = 0

    def __init__(self, agent: Agent, seed: int, rollouts: Rollouts, task: Task) -> None:
        super().__init__(agent, seed)
        self._twin, twin_name = make_twin(task)
        self._rollouts, self._cap = rollouts, EpisodeCap.of(rollouts.recipe)
        self._limit = task.time_limit or self._cap.steps
        # Episodes start inside the program, when a copy's time is 0.
        blank = self._twin.blank_state
        self.state = variable(np.repeat(blank[None], agent.num_envs, axis=0))
        self.time = zeros(agent.num_envs, tf.int64)
        self.total_reward = zeros(agent.num_envs, tf.float64)
        self.memory = list(map(variable, agent.blank_memory(agent.num_envs)))
        self._program = agent_program(
            agent,
            ["train", twin_name, self._limit],
            self._training,
            [tf.TensorSpec((), tf.int64)],
            self.variables(),
            rollouts.xla and not rollouts.whole_episodes,
        )
        self._steps_per_call = 0

    def advance(self, until: int, pause: Pause) -> Averages:
        averages = Averages()
        while not pause():
            began, before = time.perf_counter(), self.steps
            steps, report, episodes = self._program(
                np.int64(min(until, before + self._steps_per_call))
            )
            self.steps = int(steps)
            pace = (self.steps - before) / (time.perf_counter() - began)
            # A warm-up without updates is fast, and says little about what follows.
            self._steps_per_call = int(pace * _CALL_SECONDS) if report[0] else 0
            count, total_reward, length, cut, all_rewards, all_observations = episodes
            for source, total in (("reward", all_rewards), ("observation", all_observations)):
                if not np.isfinite(total):
                    raise RunFailed(
                        f"The environment returned a non-finite {source} by step {self.steps:,}."
                    )
            self.check(self._program.facts, report)
            self.count(self._program.facts, report, averages)
            averages.add(RETURN, total_reward, count)
            averages.add(LENGTH, length, count)
            if cut and self._cap.steps:
                averages.add(CAPPED, cut, cut)
                self._cap.warn_once()
            if self.steps >= until:
                break
        return averages

    def on_copies(self, job: CopiesJob) -> list[Any]:
        raise InputError(
            "A callback asked for the environment's copies, and a compiled twin has none. "
            "Train with env.compiled=false."
        )

    def close(self) -> None:
        """A twin holds nothing that needs closing."""

    def _training(self, until: tf.Tensor) -> tuple[Any, list[str]]:
        names: list[str] = []

        def iterate(_: tf.Tensor, reports: tf.Tensor, episodes: tf.Tensor) -> tuple:
            batch, total_reward = self._collect()
            names[:], report = self.learn(batch)
            reports, episodes = reports + report, episodes + _summarize(batch, total_reward)
            healthy = tf.math.is_finite(tf.reduce_sum(reports) + tf.reduce_sum(episodes))
            return healthy & (self.agent.steps < until), reports, episodes

        start = (True, tf.zeros(MAX_METRICS + 1, tf.float64), tf.zeros(6, tf.float64))
        _, reports, episodes = tf.while_loop(lambda going, *_: going, iterate, start)
        return [self.agent.steps.value(), reports, episodes], names

    def _collect(self) -> tuple[Rollout, tf.Tensor]:
        """A rollout, and the episode's return so far at each of its steps."""
        if self._rollouts.length == 1:
            return tf.nest.map_structure(lambda row: row[None], self._step(None))
        if self._rollouts.length is not None:
            return self._play(self._rollouts.length)[0]
        # The batch's length varies, which XLA cannot compile; the playing it still can.
        play = tf.function(self._play, jit_compile=self._rollouts.xla, autograph=False)
        padded, length = play(self._limit)
        return tf.nest.map_structure(lambda grid: grid[:length], padded)

    def _play(self, most_steps: int) -> tuple[Any, tf.Tensor]:
        copies = self.agent.num_envs
        row_specs = rollout_specs(self.agent.spaces, copies, memory=self.agent.memory_width)
        specs = (row_specs, tf.TensorSpec([copies], tf.float64))

        def step(index: tf.Tensor, playing: tf.Tensor, columns: list) -> tuple:
            row, total_reward = self._step(playing if self._rollouts.whole_episodes else None)
            if self._rollouts.whole_episodes:
                playing = ~(row.terminated | row.truncated)
            cells = tf.nest.flatten((row, total_reward))
            return (
                index + 1,
                playing,
                [c.write(index, x) for c, x in zip(columns, cells, strict=True)],
            )

        def unfinished(index: tf.Tensor, playing: tf.Tensor, _: list) -> tf.Tensor:
            return tf.reduce_any(playing) if self._rollouts.whole_episodes else index < most_steps

        empty = [
            tf.TensorArray(s.dtype, most_steps, element_shape=s.shape)
            for s in tf.nest.flatten(specs)
        ]
        with ExitStack() as holding:
            for part in vars(self.agent).values():
                if isinstance(part, Network):
                    holding.enter_context(part.held_still())
            start = (0, tf.ones(copies, tf.bool), empty)
            length, _, columns = tf.while_loop(unfinished, step, start)
        grids = [tf.ensure_shape(c.stack(), [most_steps, *c.element_shape]) for c in columns]
        return tf.nest.pack_sequence_as(specs, grids), length

    def _step(self, playing: tf.Tensor | None) -> tuple[Rollout, tf.Tensor]:
        """One step of every copy. Those not `playing` yield padding, and wait at time 0."""
        tick = self.tick.assign_add(1).value()
        random = self.step_random(tick)
        now = self.time.value()
        starting = now == 0
        state = self.state.value()
        state = tf.where(
            starting[(..., *[None] * (state.shape.rank - 1))], self._twin.reset(random), state
        )
        observation = self._observe(
            state, [tf.where(starting[:, None], 0.0, m) for m in self.memory]
        )
        action, env_action, *memory = self.act(observation, random, tick)
        state, reward, terminated = self._twin.step(state, env_action, random)
        if playing is not None:
            reward, terminated = tf.where(playing, reward, 0.0), terminated | ~playing
        truncated = ~terminated & (now + 1 >= (self._limit or np.iinfo(np.int64).max))
        earlier = tf.where(starting, np.float64(0), self.total_reward)
        total_reward = self.total_reward.assign(earlier + tf.cast(reward, tf.float64)).value()
        for kept, value in zip((self.state, *self.memory), (state, *memory), strict=True):
            kept.assign(value)
        self.time.assign(tf.where(terminated | truncated, np.int64(0), now + 1))
        if playing is not None:
            now = tf.where(playing, now, -1)
        after = self._observe(state, memory)
        row = Rollout(observation, action, reward, after, terminated, truncated, now, reward)
        return row, total_reward

    def _observe(self, state: tf.Tensor, memory: list[tf.Tensor]) -> Observation:
        leaves = zip(self.agent.spaces.leaves, self._twin.observe(state), strict=True)
        observation = {leaf.name: values for leaf, values in leaves}
        return observation | {MEMORY: memory[0]} if memory else observation


def _summarize(batch: Rollout, total_reward: tf.Tensor) -> tf.Tensor:
    """Of finished episodes: count, return, length, how many were cut. Then sums that show a NaN."""
    finished = tf.cast((batch.terminated | batch.truncated) & batch.live, tf.float64)
    length = tf.cast(batch.time + 1, tf.float64)
    observation = next(iter(batch.next_observation.values()))
    episodes = (finished, finished * total_reward, finished * length, batch.truncated)
    figures = (*episodes, batch.reward, observation)
    return tf.stack([tf.reduce_sum(tf.cast(figure, tf.float64)) for figure in figures])
