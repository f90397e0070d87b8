"""A fixed seed for every episode, from streams that never overlap."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

# Some simulators take only 31-bit seeds; the low two bits name the purpose.
_RANGE = 2**29
# Odd, so one stream repeats no seed within the range.
_STRIDE = 331_804_471


class Purpose(IntEnum):
    TRAINING = 0
    CHOOSING_BEST = 1
    SCORING = 2


def derive_seed(*parts: int) -> int:
    """An independent 63-bit seed for each sequence of parts."""
    words = [word for part in parts for word in divmod(part % 2**64, 2**32)]
    return int(np.random.SeedSequence([len(parts), *words]).generate_state(1, np.uint64)[0]) >> 1


@dataclass(frozen=True)
class EpisodeSeeds:
    """The seeds of one copy of the environment: episodes `first`, `first + step`, ..."""

    base: int
    purpose: Purpose
    first: int = 0
    step: int = 1
    serial: int = 0  # a small number, which differs from one `seed` to the next

    @property
    def opening(self) -> int:
        """For a copy that is seeded once. Small, since it may be taken as a scenario's number."""
        return self.serial % _RANGE * len(Purpose) + Purpose.SCORING - self.purpose

    def __call__(self, count: int) -> int:
        episode = self.first + count * self.step
        return (self.base + episode * _STRIDE) % _RANGE * 4 + self.purpose


def training_seeds(seed: int, copies: int) -> list[EpisodeSeeds]:
    return [
        EpisodeSeeds(derive_seed(seed, copy), Purpose.TRAINING, serial=seed * copies + copy)
        for copy in range(copies)
    ]


def evaluation_seeds(seed: int, purpose: Purpose, copies: int) -> list[EpisodeSeeds]:
    """One list of episodes dealt out in turn, so episode i has one seed however many play."""
    return [EpisodeSeeds(derive_seed(seed), purpose, copy, copies, seed) for copy in range(copies)]
