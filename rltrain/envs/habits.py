"""How an environment departs from the ideal, in which a seed alone decides an episode."""

from dataclasses import dataclass
from typing import Literal

Instances = Literal["many", "one_per_process", "one"]
CROWDING = {
    "one_per_process": "Copies in one process disturb each other, so each gets its own.",
    "one": "Only one instance can exist, so training and evaluation take turns.",
}


@dataclass(frozen=True)
class Habits:
    """As `probe` finds them. The defaults are those of Gymnasium's own tasks."""

    # Whether each reset is given a seed. If not, only a copy's first is.
    seeds_every_reset: bool = True
    # The same seed and actions give the same episodes.
    repeats: bool = True
    # An episode depends on how many came before it, as with a cursor over data.
    ordered: bool = False
    # No such dependence was seen, but one could not be ruled out. That bears on evaluations alone.
    in_doubt: bool = False
    # An episode depends on what was done in earlier ones.
    remembers_steps: bool = False
    # It draws from, and it seeds, the generators in `random` or `np.random`.
    draws_globally: bool = False
    seeds_globally: bool = False
    instances: Instances = "many"

    @property
    def plays_in_turn(self) -> bool:
        """Whether an evaluation plays one episode after another, on a new copy."""
        return self.ordered or self.in_doubt or self.instances == "one"

    def remarks(self) -> list[str]:
        """What was found beside `CROWDING`, and what rltrain does about it."""
        remarks = {
            "Each episode is reset with a seed of its own.": self.seeds_every_reset,
            "Only a copy's first reset is given a seed.": not self.seeds_every_reset,
            "Episodes are independent, so evaluations play them side by side.": (
                not self.plays_in_turn
            ),
            "An episode may depend on earlier ones, so each evaluation plays them in turn, on a "
            "new copy.": self.ordered or self.in_doubt,
            "A used copy differs from a new one, so resuming replays its past, or says that it "
            "could not.": self.remembers_steps,
            "It draws from the global `random` or `np.random`, so each copy gets its own.": (
                self.draws_globally
            ),
        }
        return [remark for remark, applies in remarks.items() if applies]
