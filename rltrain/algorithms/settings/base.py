"""Settings that algorithms share, and what the trainer asks of any algorithm's settings."""

from typing import Annotated, Any, ClassVar, Literal

from rltrain.config.conditions import LEARNING, NETWORK, Condition
from rltrain.config.fields import (
    AnyCase,
    Count,
    Fraction,
    Positive,
    Scheduled,
    Section,
    Size,
    option,
)
from rltrain.envs.task import Task

_LEARNING_STARTS = Condition(
    "a `total_steps` beyond it, since the run would end before its first update",
    lambda plan: plan.settings.learning_starts < plan.config.total_steps,
    ("total_steps",),
)


class Settings(Section):
    """Floats and schedules are read at run time, so changing them compiles nothing."""

    learns: ClassVar[bool] = True

    gamma: Fraction = option(0.99, "Discount factor γ.", needs=[LEARNING])

    @classmethod
    def objection(cls, task: Task) -> str | None:
        """Why the algorithm cannot work on this task, if it cannot."""
        return None

    def defaults(self, task: Task) -> dict[str, Any]:
        """Config values that suit the task, for whatever the user left out."""
        return {}

    def resolve(self, task: Task) -> dict[str, Any]:
        """Settings that were left as `auto`, decided. May raise InputError."""
        return {}

    def rollout(self, num_envs: int) -> int | None:
        """Steps that each copy takes before `learn`; None for one whole episode each."""
        return getattr(self, "rollout_steps", 32)

    def replay_slots(self, num_envs: int, frame_stack: int) -> int:
        """Replay slots for each copy."""
        return 0

    def outputs_per_action(self) -> int:
        return 1

    def uses_table(self) -> bool:
        return False

    def asynchronous_workers(self) -> int:
        return 0


class RandomSettings(Settings):
    learns = False


def rollout_steps(default: int, **traits: Any) -> Any:
    return option(default, "Steps that each copy takes between rounds of learning.", **traits)


def batch_size(default: int, **traits: Any) -> Any:
    return option(default, "Transitions in a minibatch.", **traits)


def epochs(default: int) -> Any:
    return option(default, "Passes over each rollout.")


class GradientSettings(Settings):
    learning_rate: Scheduled = option(1e-3, "Step size.")
    optimizer: Annotated[Literal["adam", "rmsprop", "sgd"], AnyCase] = option(
        "adam", "The Keras optimiser.", needs=[NETWORK]
    )
    max_grad_norm: Positive | None = option(
        None, "Scale down longer gradients; null never does.", needs=[NETWORK]
    )


class ReplaySettings(GradientSettings):
    buffer_size: Size = option(100_000, "Replay slots: one per step, and one per episode.")
    batch_size: Size = batch_size(256)
    learning_starts: Count = option(
        1000, "Steps of uniform actions before the first update.", needs=[_LEARNING_STARTS]
    )
    train_every: Size = option(1, "Steps between rounds of updates.")
    gradient_steps: Size = option(1, "Updates in each round.")
    n_step: Size = option(1, "Rewards summed before bootstrapping.", le=1000)
    tau: Fraction = option(0.005, "Share of the online weights that a sync gives the target.", gt=0)

    def rollout(self, num_envs: int) -> int:
        return -(-self.train_every // num_envs)

    def replay_slots(self, num_envs: int, frame_stack: int) -> int:
        # One rollout must fit, even if each of its steps ends an episode.
        return max(-(-self.buffer_size // num_envs), 2 * self.rollout(num_envs) + frame_stack + 1)
