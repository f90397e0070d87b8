"""The copies of a natively vectorised environment, in any of Gymnasium's autoreset modes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from rltrain.envs.failures import FAILURES, blaming_environment, environment_failure
from rltrain.envs.making import make_env
from rltrain.envs.pool import Episode, Leaves, Recipe, Step, report_closing
from rltrain.envs.readings import read_figures
from rltrain.envs.seeds import EpisodeSeeds, derive_seed
from rltrain.envs.vectors import autoreset_mode, last_info_of, masks_of, resets_singly
from rltrain.errors import InputError, RltrainError


class VectorPool:
    """All copies step at once, so one that is inactive plays on unheeded.

    Where one cannot be reset alone, it may spend a step on its reset, which has `time` -1.
    """

    def __init__(self, recipe: Recipe, seeds: Sequence[EpisodeSeeds]) -> None:
        self._recipe, self._spaces, self._seeds = recipe, recipe.spaces, seeds[0]
        view: Any = make_env(recipe.config, recipe.scope).unwrapped
        self._vector: VectorEnv = view.vector
        self._mode, self._singly = autoreset_mode(self._vector), resets_singly(self._vector)
        self._count = count = self._vector.num_envs
        if count != len(seeds):
            self.close()
            raise InputError(f"{recipe.config.id} gave {count} copies, not {len(seeds)}.")
        self.has_gaps = self._mode is AutoresetMode.NEXT_STEP and not self._singly
        self.episodes = [0] * count
        self._observation: Leaves = []
        self._beginnings = 0
        self._lengths, self._returns = np.zeros(count, np.int64), np.zeros(count)
        # Those whose next step is a reset, and those that were cut and wait for a reset of all.
        self._resetting, self._waiting = np.zeros(count, bool), np.zeros(count, bool)

    @property
    def observation(self) -> Leaves:
        """Empty, too, once an evaluation has borrowed the only instance."""
        return [] if getattr(self._vector, "was_taken", False) else self._observation

    def begin(self) -> None:
        self._beginnings += 1
        self._seed(self._beginnings)

    def start(self, _: Sequence[Any] = ()) -> Leaves:
        """From the same seed each time, for an evaluation."""
        self._seed(0)
        return self._observation

    def step(self, actions: np.ndarray, active: Sequence[bool] | None, cap: int | None) -> Step:
        try:
            return self._step(actions, active, cap)
        except FAILURES as error:
            raise environment_failure(error) from error

    def snapshot(self) -> dict[str, np.ndarray]:
        return {"episodes": np.array(self.episodes), "beginnings": np.array(self._beginnings)}

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> np.ndarray:
        """Its state cannot be saved, so every copy begins a new episode."""
        self.episodes = snapshot["episodes"].tolist()
        self._beginnings = int(snapshot.get("beginnings", 0))
        return np.ones(self._count, bool)

    def close(self) -> None:
        try:
            with blaming_environment():
                self._vector.close()
        except RltrainError as failure:
            report_closing([failure])

    def _seed(self, number: int) -> None:
        # Copy i takes the seed plus i, so seeds that lie close together would overlap.
        with blaming_environment():
            self._reset_all(derive_seed(self._seeds(0), number) % 2**30)

    def _reset_all(self, seed: int | None = None) -> None:
        self._observation = self._read(*self._vector.reset(seed=seed))
        for tally in (self._lengths, self._returns, self._resetting, self._waiting):
            tally[:] = 0

    def _step(self, actions: np.ndarray, active: Sequence[bool] | None, cap: int | None) -> Step:
        wanted = np.ones(self._count, bool) if active is None else np.array(active)
        live = wanted & ~self._resetting & ~self._waiting
        batch = self._spaces.actions.batched(actions.astype(self._spaces.actions.dtype))
        observation, reward, ended, stopped, infos = self._vector.step(batch)
        ended = np.array(ended, bool).reshape(self._count)
        done = ended | np.array(stopped, bool).reshape(self._count)
        reward = np.where(live, np.reshape(reward, self._count).astype(float), 0.0)
        time = np.where(live, self._lengths, -1)
        self._lengths += live
        self._returns += reward
        limit = min(filter(None, (cap, self._recipe.config.max_episode_steps)), default=np.inf)
        cut = live & ~done & (self._lengths >= limit)
        self._observation = reached = self._read(observation, infos, ended)
        over, finished = live & (done | cut), []
        truncated = over & ~ended
        self._resetting[:] = False
        if done.any() or cut.any():
            reached = self._reached(infos, over & done, ended)
            finished = [self._finish(row, ended[row], infos) for row in over.nonzero()[0].tolist()]
            if active is None and not self._singly and cut.any():
                # One cannot be cut alone. The others' episodes stop here, and are not reported.
                truncated, over = live & ~ended, wanted
            self._restart(done, cut, all_over=not (wanted & ~over & ~self._waiting).any(),
                          all_ended=bool((over & done).all()))  # fmt: skip
        return Step(reached, self._observation, reward, ended | ~live, truncated, time, finished)

    def _restart(self, done: np.ndarray, cut: np.ndarray, all_over: bool, all_ended: bool) -> None:
        by_itself = self._mode is AutoresetMode.SAME_STEP
        self._lengths[done | cut], self._returns[done | cut] = 0, 0.0
        if all_over and not (by_itself and all_ended):
            return self._reset_all()
        self._observation = [leaf.copy() for leaf in self._observation]
        if not self._singly:
            self._waiting = (self._waiting & ~done) | cut
            self._resetting = done & (not by_itself)
            if self._spaces.masked:
                self._observation[-1][self._resetting] = True
        elif (due := cut if by_itself else done | cut).any():
            fresh = self._read(*self._vector.reset(options={"reset_mask": due.copy()}), ~due)
            for leaf, new in zip(self._observation, fresh, strict=True):
                leaf[due] = new[due]
        return None

    def _finish(self, row: int, ended: Any, infos: Mapping[str, Any]) -> Episode:
        keys = self._recipe.config.log_info
        figures = read_figures(last_info_of(infos, row), keys) if keys else {}
        self.episodes[row] += 1
        total, length = float(self._returns[row]), int(self._lengths[row])
        return Episode(row, total, length, bool(ended), figures)

    def _reached(self, infos: Mapping[str, Any], done: np.ndarray, ended: np.ndarray) -> Leaves:
        """With the last observations of episodes, in place of the first of the next ones."""
        reached = [leaf.copy() for leaf in self._observation]
        for row in np.flatnonzero(done) if self._mode is AutoresetMode.SAME_STEP else ():
            if "final_obs" in infos:
                last, mask = infos["final_obs"][row], None
                if self._spaces.masked:
                    holders = (last_info_of(infos, row), last if isinstance(last, dict) else {})
                    masks = (holder["action_mask"] for holder in holders if "action_mask" in holder)
                    mask = next(masks, np.ones(self._spaces.actions.mask_width, bool))
                self._spaces.write(reached, row, last, mask)
            elif not ended[row]:
                raise ValueError("a same-step reset at a time limit must give info['final_obs']")
        return reached

    def _read(self, observation: Any, infos: Mapping[str, Any], spent: Any = False) -> Leaves:
        """`spent` flags the copies that need give no mask."""
        leaves = [
            np.array(leaf.pick(observation), leaf.dtype).reshape(self._count, *leaf.shape)
            for leaf in self._spaces.observed
        ]
        if not self._spaces.masked:
            return leaves
        masks = masks_of(self._vector, observation, infos)
        allowed = np.ones((self._count, self._spaces.actions.mask_width), bool)
        given = np.broadcast_to(infos.get("_action_mask", masks is not None), self._count)
        if not (given | spent | self._resetting).all():
            raise ValueError("a copy gave no action mask")
        for row in np.flatnonzero(given):
            allowed[row] = self._spaces.actions.flat_mask(masks[row])
        return [*leaves, allowed]
