"""Stretches of random play that can be compared, since each takes the same actions."""

import copy
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from rltrain.envs.actions import sample_action
from rltrain.envs.contents import counters
from rltrain.envs.copies import Copy
from rltrain.envs.generators import PrivateGlobals

# A stretch's first steps. A slow simulator gets those that fit into the time, and two at least.
_STEPS, _SECONDS = 9, 0.25
# How far beyond those an episode is followed.
_STEPS_TO_END, _SECONDS_TO_END = 2000, 1.0

# What a reset or a step gave, and last whether it ended the episode.
Move = tuple[Any, ...]


class RandomPlay:
    def __init__(self) -> None:
        # It stays true if no episode ends in time.
        self.seeks_an_end = True
        self.drew_globally = False
        # The copy's counters, after the first steps of the last stretch.
        self.counts: dict[str, int] = {}
        # How many first steps there are, with a seed and without. The first of each kind decides.
        self._steps: dict[int | None, int] = {}
        self._steps_to_end: int | None = None
        self._untouched = PrivateGlobals(0)

    def opening(self, played: Copy) -> list[int]:
        """What a stretch without a seed begins with."""
        return self._seen(played, played.reset_with(None, 1))

    def stretch(
        self, played: Copy, seed: int | None, between: Callable[[], object] = bool
    ) -> list[Move]:
        """A reset and some steps: after a seed, within that episode; else to an episode's end."""
        moves = self.moves(played, seed, between)
        seen, began = [next(moves)], time.monotonic()
        while len(seen) <= self._steps.get(seed, _STEPS) and (seed is None or not seen[-1][-1]):
            seen.append(next(moves))
            if len(seen) > 2 and time.monotonic() > began + _SECONDS:
                self._steps.setdefault(seed, len(seen) - 1)
        self._steps.setdefault(seed, _STEPS)
        if seed is None:
            self.counts = counters(played.env)
            self.seeks_an_end &= not any(move[-1] for move in seen)
            seen += self._to_the_end(moves)
        self._note_draws(played)
        return seen

    def moves(
        self, played: Copy, seed: int | None, between: Callable[[], object] = bool
    ) -> Iterator[Move]:
        # A copy, since some environments replace their space at each reset.
        actions = copy.deepcopy(played.env.action_space)
        actions.seed(played.seeds(0))
        episode = int(seed is None)
        while True:
            observation, ended = played.reset_with(seed, episode), False
            yield self._seen(played, observation), False
            while not ended:
                between()
                observation, reward, *ends, _ = played.step(sample_action(actions, played.mask))
                yield self._seen(played, observation), repr(reward), (ended := any(ends))
            self._note_draws(played)
            between()
            seed, episode = None, episode + 1

    def _to_the_end(self, moves: Iterator[Move]) -> list[Move]:
        """If the first stretch does not get there, these steps are left out of every one."""
        if self._steps_to_end is not None:
            return list(islice(moves, self._steps_to_end))
        rest: list[Move] = []
        self._steps_to_end, deadline = 0, time.monotonic() + _SECONDS_TO_END
        while self.seeks_an_end and len(rest) < _STEPS_TO_END and time.monotonic() < deadline:
            rest.append(next(moves))
            if rest[-1][-1]:
                self._steps_to_end, self.seeks_an_end = len(rest), False
        return rest[: self._steps_to_end]

    def _seen(self, played: Copy, observation: Any) -> list[int]:
        leaves = played.spaces.empty(1)
        played.spaces.write(leaves, 0, observation, played.mask)
        return [hash(leaf.tobytes()) for leaf in leaves]

    def _note_draws(self, played: Copy) -> None:
        self._untouched.reseed(played.seeds(played.episode))
        self.drew_globally |= played.globals.position() != self._untouched.position()
