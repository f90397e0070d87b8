"""Any Gymnasium environment: stepped from Python, with one compiled call for each rollout."""

import logging
from typing import Any

import numpy as np
import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.envs.episode_cap import EpisodeCap
from rltrain.envs.pool import Leaves, Recipe, choice_fault, step_fault
from rltrain.envs.replaying import ReplayingPool
from rltrain.envs.seeds import training_seeds
from rltrain.envs.spaces import all_finite
from rltrain.errors import RunFailed
from rltrain.rl.loops import MAX_METRICS
from rltrain.rl.rollout import Rollout, observation_specs, rollout_specs
from rltrain.runs.tensor_file import TensorFile
from rltrain.stop_signals import StopRequest
from rltrain.training.engine.actor import Actor
from rltrain.training.engine.agent_programs import agent_program, uses_xla
from rltrain.training.engine.runner import Driver, Pause
from rltrain.training.tally import LENGTH, RETURN, Tally

log = logging.getLogger(__name__)

# A row holds these, then the observation's leaves, then the next observation's.
_FIELDS = ("action", "reward", "terminated", "truncated", "time")


class HostedRunner(Driver):
    def __init__(self, agent: Agent, seed: int) -> None:
        super().__init__(agent, seed)
        spaces, copies, xla = agent.spaces, agent.num_envs, uses_xla(agent)
        self._names = [leaf.name for leaf in spaces.leaves]
        leaves = list(observation_specs(spaces, copies).values())
        self._act = Actor(
            agent, "act", self._acting, leaves, self.variables(), xla, self.rollout_steps
        )
        specs = rollout_specs(spaces, self.rollout_steps, copies)
        columns = [getattr(specs, field) for field in _FIELDS] + 2 * list(
            specs.observation.values()
        )
        self._dtypes = [column.dtype.as_numpy_dtype for column in columns]
        xla = xla and not self.whole_episodes
        inputs = [tf.TensorSpec((), tf.int64), *columns]
        self._learn = agent_program(agent, "learn", self._learning, inputs, self.variables(), xla)
        # Counted here, and handed to the variable when learning or pausing.
        self._tick = 0
        self._rows: list[tuple[np.ndarray, ...]] = []
        self._playing = [True] * copies if self.whole_episodes else None
        recipe = Recipe(agent.setup.config.env, agent.setup.scope, spaces, self.cap)
        self._cap, self._seeds = EpisodeCap.of(recipe), training_seeds(seed, copies)
        self._pool = ReplayingPool(recipe, self._seeds)

    @property
    def pending_steps(self) -> int:
        if self._playing is None:
            return len(self._rows) * self.agent.num_envs
        return sum(int(np.count_nonzero(row[_FIELDS.index("time")] >= 0)) for row in self._rows)

    def advance(self, until: int, pause: Pause) -> Tally:
        tally, reports = Tally(), np.zeros(MAX_METRICS + 1)
        while self._collect(tally, pause):
            steps, report = self._learn(np.int64(self._tick), *self._columns())
            self._act.variables_changed()
            self.steps = int(steps)
            self._rows.clear()
            self._playing = self._playing and [True] * len(self._playing)
            self.check(self._learn.facts, report)
            reports += report
            if self.steps >= until:
                break
        self.count(self._learn.facts, reports, tally)
        return tally

    def _collect(self, tally: Tally, pause: Pause) -> bool:
        """Finish the rollout, unless paused first."""
        rows, playing = self._rows, self._playing
        while any(playing) if playing else len(rows) < self.rollout_steps:
            if pause() or not self._step(tally):
                return False
        return True

    def _step(self, tally: Tally) -> bool:
        """False if a signal ended it, which leaves everything as it was before."""
        spaces, pool, playing = self.agent.spaces, self._pool, self._playing
        try:
            if not pool.observation:
                pool.begin()
                self._refuse(choice_fault(spaces, pool.observation))
            if playing and self._rows:
                self._reconsider_cap(self._rows[-1][_FIELDS.index("time")])
            observation = pool.observation
            action, env_action = self._act(self._tick + 1, observation)
            if spaces.actions.continuous and not all_finite(action):
                raise RunFailed(f"The policy chose a non-finite action at step {self._now():,}.")
            step = pool.step(env_action, playing, self._cap.steps)
        except RunFailed as failure:
            # The signal may have ended a simulator, or a wait for one.
            if not StopRequest.received():
                raise
            log.warning("%s", failure)
            return False
        self._tick += 1
        outcome = (step.reward, step.terminated, step.truncated, step.time)
        self._rows.append((action, *outcome, *observation, *step.reached))
        self._refuse(step_fault(spaces, step))
        for episode in step.finished:
            tally.add(RETURN, episode.total_reward)
            tally.add(LENGTH, episode.length)
            if episode.length == self._cap.steps and not episode.terminated:
                self.report_cut(episode.length)
            for key, figure in episode.info.items():
                tally.add(f"train/info/{key}", figure)
            if playing:
                playing[episode.copy] = False
        return True

    def _reconsider_cap(self, time: np.ndarray) -> None:
        def choose(observation: Leaves, step: int) -> list[Any]:
            leaves = [leaf.repeat(len(time), axis=0) for leaf in observation]
            return self.agent.spaces.actions.members(self._act(self._tick + step, leaves)[1])

        if self._cap.is_in_question(time):
            copy = int(time.argmax())
            self._cap.reconsider(self._seeds[copy], self._pool.episodes[copy], choose)

    def _columns(self) -> list[np.ndarray]:
        columns = zip(*self._rows, strict=True)
        return [
            np.array(column, dtype) for column, dtype in zip(columns, self._dtypes, strict=False)
        ]

    def _refuse(self, fault: str | None) -> None:
        if fault:
            raise RunFailed(f"The environment returned {fault} at step {self._now():,}.")

    def _now(self) -> int:
        return self.steps + self.pending_steps

    def _acting(self, tick: tf.Tensor, *leaves: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.act(dict(zip(self._names, leaves, strict=True)), self.step_random(tick))

    def _learning(self, tick: tf.Tensor, *columns: tf.Tensor) -> tuple[Any, list[str]]:
        self.tick.assign(tick)
        fields, leaves = dict(zip(_FIELDS, columns, strict=False)), iter(columns[len(_FIELDS) :])
        before, after = ({name: next(leaves) for name in self._names} for _ in range(2))
        batch = Rollout(
            observation=before, next_observation=after, raw_reward=fields["reward"], **fields
        )
        names, report = self.learn(batch)
        return [self.agent.steps.value(), report], names

    def snapshot(self) -> dict[str, np.ndarray]:
        return {
            **super().snapshot(),
            **self._pool.snapshot(),
            "tick": np.array(self._tick),
            "cap": np.array([self._cap.steps or 0, self._cap.settled]),
            **{f"rollout/{i}": column for i, column in enumerate(self._columns())},
        }

    def restore(self, file: TensorFile, prefix: str) -> None:
        super().restore(file, prefix)
        saved = file.read_under(prefix)
        self._tick = int(saved.get("tick", self.tick))
        if "cap" in saved and not self._cap.settled:
            self._cap.steps, self._cap.settled = int(saved["cap"][0]), bool(saved["cap"][1])
        self._rows[:] = zip(*_numbered(file.read_under(f"{prefix}rollout/")), strict=True)
        lost = self._pool.restore(saved)
        if lost.any():
            log.warning(
                "%d of %d environment copies did not replay to where they were, and start a new "
                "episode. The run goes on, but not bit for bit as an unbroken one would.",
                lost.sum(),
                len(lost),
            )
        if self._rows:
            last = dict(zip(_FIELDS, self._rows[-1], strict=False))
            last["truncated"] |= lost & ~last["terminated"]
            if self._playing:
                self._playing = (~(last["terminated"] | last["truncated"])).tolist()

    def close(self) -> None:
        self._pool.close()


def _numbered(arrays: dict[str, np.ndarray]) -> list[np.ndarray]:
    return [arrays[str(index)] for index in range(len(arrays))]
