"""Settings of the methods that learn action values."""

from typing import Annotated, Any, ClassVar, Literal

from rltrain.algorithms.settings.base import (
    GradientSettings,
    ReplaySettings,
    Settings,
    batch_size,
    epochs,
    gradient_steps,
    hold_noise,
    learning_rate,
    max_grad_norm,
    n_step,
    rollout_steps,
    tau,
    train_every,
)
from rltrain.config.conditions import Condition, param_above, param_is
from rltrain.config.fields import (
    AnyCase,
    Count,
    Depends,
    Fraction,
    Positive,
    Scheduled,
    ScheduledFraction,
    Size,
    Switch,
    option,
    ramp,
)
from rltrain.envs.task import Task
from rltrain.errors import InputError

MAX_TABLE_CELLS = 10_000_000

_SEVERAL_TRANSITIONS = Condition(
    "`params.rollout_steps` or `env.num_envs` above 1",
    lambda plan: plan.settings.rollout_steps * plan.config.env.num_envs > 1,
    ("params.rollout_steps", "env.num_envs", "params.table"),
)
_EPSILON = option(ramp(1.0, 0.02, fraction=0.3), "Chance of a uniform action.")


def _needs_discrete_actions(task: Task) -> str | None:
    return None if task.spaces.actions.kind == "discrete" else "it needs Discrete actions"


def _needs_table(task: Task) -> str | None:
    states = task.spaces.states
    if states is None:
        return "a table needs finite observations"
    if states * task.spaces.actions.width > MAX_TABLE_CELLS:
        return f"its table would pass the limit of {MAX_TABLE_CELLS:,} cells"
    return _needs_discrete_actions(task)


class TableSettings(Settings):
    @classmethod
    def objection(cls, task: Task) -> str | None:
        return _needs_table(task)

    def uses_table(self) -> bool:
        return True


class ValueIterationSettings(TableSettings):
    rollout_steps: Size = option(10, "Steps between sweeps. They only measure the policy.")

    shared_defaults: ClassVar = {"total_steps": 20_000}

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if task.model is None:
            return "it needs the transition table `P` of an unwrapped environment"
        if task.spaces.masked and task.model().mask is None:
            return "with masks it needs the environment's `action_mask(state)` method"
        return _needs_table(task)


class MonteCarloSettings(TableSettings):
    epsilon: ScheduledFraction = _EPSILON
    visits: Annotated[Literal["first", "every"], AnyCase] = option(
        "first", "Which visits to a state and action within an episode count."
    )
    learning_rate: ScheduledFraction | None = option(None, "Step size; null averages all returns.")

    shared_defaults: ClassVar = {"total_steps": 1_000_000, "env.num_envs": 16}

    def rollout(self, num_envs: int) -> None:
        return None


class QLearningSettings(GradientSettings):
    learning_rate: Scheduled = learning_rate(
        Depends(0.1, network=ramp(1e-3, 0.0), images=ramp(2.5e-4, 0.0))
    )
    max_grad_norm: Positive | None = max_grad_norm(Depends(None, network=10.0))
    epsilon: ScheduledFraction = _EPSILON
    table: Switch = option("auto", "A table instead of a network; `auto` where one fits.")
    trace_lambda: Fraction = option(
        Depends(0.0, network=0.9),
        "λ of the λ-returns within a rollout; 0 is one-step.",
        needs=[param_above("rollout_steps", 1)],
    )
    rollout_steps: Size = rollout_steps(Depends(1, network=32))
    batch_size: Size = batch_size(128, needs=[_SEVERAL_TRANSITIONS])
    epochs: Size = epochs(Depends(1, network=4))

    shared_defaults: ClassVar = {
        "total_steps": Depends(500_000, network=300_000),
        "env.num_envs": Depends(network=16),
        "env.normalize_obs": Depends(network=True),
        "env.normalize_reward": Depends(network=True),
        "network.hidden": Depends(images=[512]),
        "network.activation": Depends(network="relu"),
        "network.layer_norm": Depends(network=True),
    }

    @classmethod
    def objection(cls, task: Task) -> str | None:
        return _needs_discrete_actions(task)

    def resolve(self, task: Task) -> dict[str, Any]:
        obstacle = _needs_table(task)
        if self.table is True and obstacle:
            raise InputError(f"params.table: {obstacle}.")
        return {"table": self.table is not False and not obstacle}

    def cases(self, task: Task) -> set[str]:
        return super().cases(task) | (set() if self.resolve(task)["table"] else {"network"})

    def uses_table(self) -> bool:
        return self.table is True


class SarsaSettings(QLearningSettings):
    expected: bool = option(
        False, "Expected SARSA: average over a′ instead of taking the real one."
    )


class DQNSettings(ReplaySettings):
    learning_rate: Scheduled = learning_rate(Depends(ramp(2e-3, 0.0), images=1e-4))
    max_grad_norm: Positive | None = max_grad_norm(10.0)
    hold_noise: ScheduledFraction | None = hold_noise(Depends(0.5, goals=None, images=None))
    batch_size: Size = batch_size(Depends(128, images=32))
    # The steps that followed were not headed for a relabelled goal, so their sum would mislead.
    n_step: Size = n_step(Depends(3, goals=1, images=1))
    train_every: Size = train_every(Depends(64, goals=32, images=32))
    gradient_steps: Size = gradient_steps(8)
    tau: Fraction = tau(1.0)
    epsilon: ScheduledFraction = _EPSILON
    target_every: Size = option(
        Depends(512, goals=256, images=1000), "Steps between syncs of the target network."
    )
    double: bool = option(False, "The online network picks a′, and the target network values it.")
    dueling: bool = option(False, "Q = V + A − mean A.")
    quantiles: Count = option(0, "Learn this many quantiles of the return; 0: its mean.", le=1000)
    # Huber's loss mutes the rare large errors, at termination, that matter most without images.
    loss: Annotated[Literal["huber", "mse"], AnyCase] = option(
        Depends("mse", images="huber"),
        "The loss on the TD error.",
        needs=[param_is("quantiles", 0)],
    )
    prioritized: bool = option(False, "Replay large errors more often.")
    priority_alpha: Fraction = option(
        0.6,
        "Priority is the absolute TD error to this power.",
        needs=[param_is("prioritized", True)],
    )
    priority_beta: ScheduledFraction = option(
        ramp(0.4, 1.0),
        "How fully importance weights undo the skew.",
        needs=[param_is("prioritized", True)],
    )

    part_of_policy: ClassVar = ("dueling", "quantiles")
    shared_defaults: ClassVar = {
        "total_steps": Depends(200_000, long=600_000, images=100_000),
        "env.num_envs": Depends(8, images=1),
        "network.hidden": Depends(goals=[128, 128], images=[512]),
        "network.layer_norm": Depends(True, goals=False, images=False),
        "network.activation": "relu",
        "network.init": "fan_in",
    }

    @classmethod
    def objection(cls, task: Task) -> str | None:
        return _needs_discrete_actions(task)

    def outputs_per_action(self) -> int:
        return max(1, self.quantiles)
