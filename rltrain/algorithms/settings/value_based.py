"""Settings of the methods that learn action values."""

from typing import Annotated, Any, Literal

from rltrain.algorithms.settings.base import (
    GradientSettings,
    ReplaySettings,
    Settings,
    batch_size,
    epochs,
    rollout_steps,
)
from rltrain.config.conditions import Condition, param_above, param_is
from rltrain.config.fields import (
    AnyCase,
    Count,
    Fraction,
    Schedule,
    ScheduledFraction,
    Size,
    Switch,
    option,
)
from rltrain.config.overrides import merge
from rltrain.envs.task import Task
from rltrain.errors import InputError

MAX_TABLE_CELLS = 10_000_000

_SEVERAL_TRANSITIONS = Condition(
    "`params.rollout_steps` or `env.num_envs` above 1",
    lambda plan: plan.settings.rollout_steps * plan.config.env.num_envs > 1,
    ("params.rollout_steps", "env.num_envs", "params.table"),
)
_EPSILON = option(
    Schedule.model_construct(start=1.0, end=0.02, fraction=0.3), "Chance of a uniform action."
)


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

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if task.model is None:
            return "it needs the transition table `P` of an unwrapped environment"
        if task.spaces.masked and task.model().mask is None:
            return "with masks it needs the environment's `action_mask(state)` method"
        return _needs_table(task)

    def defaults(self, task: Task) -> dict[str, Any]:
        return {"total_steps": 20_000}


class MonteCarloSettings(TableSettings):
    epsilon: ScheduledFraction = _EPSILON
    visits: Annotated[Literal["first", "every"], AnyCase] = option(
        "first", "Which visits to a state and action within an episode count."
    )
    learning_rate: ScheduledFraction | None = option(None, "Step size; null averages all returns.")

    def defaults(self, task: Task) -> dict[str, Any]:
        return {"total_steps": 1_000_000, "env": {"num_envs": 16}}

    def rollout(self, num_envs: int) -> None:
        return None


class QLearningSettings(GradientSettings):
    epsilon: ScheduledFraction = _EPSILON
    table: Switch = option("auto", "A table instead of a network; `auto` where one fits.")
    trace_lambda: Fraction = option(
        0.0,
        "λ of the λ-returns within a rollout; 0 is one-step.",
        needs=[param_above("rollout_steps", 1)],
    )
    rollout_steps: Size = rollout_steps(1)
    batch_size: Size = batch_size(128, needs=[_SEVERAL_TRANSITIONS])
    epochs: Size = epochs(1)

    @classmethod
    def objection(cls, task: Task) -> str | None:
        return _needs_discrete_actions(task)

    def resolve(self, task: Task) -> dict[str, Any]:
        obstacle = _needs_table(task)
        if self.table is True and obstacle:
            raise InputError(f"params.table: {obstacle}.")
        return {"table": self.table is not False and not obstacle}

    def defaults(self, task: Task) -> dict[str, Any]:
        if self.resolve(task)["table"]:
            return {"total_steps": 500_000, "params": {"learning_rate": 0.1}}
        hidden = [512] if task.spaces.has_images else [64, 64]
        return {
            "total_steps": 300_000,
            "env": {"num_envs": 16},
            "network": {"hidden": hidden, "activation": "relu", "layer_norm": True},
            "params": {
                "learning_rate": {"start": 2.5e-4 if task.spaces.has_images else 1e-3, "end": 0},
                "max_grad_norm": 10.0,
                "trace_lambda": 0.9,
                "rollout_steps": 32,
                "epochs": 4,
            },
        }

    def uses_table(self) -> bool:
        return self.table is True


class SarsaSettings(QLearningSettings):
    expected: bool = option(
        False, "Expected SARSA: average over a′ instead of taking the real one."
    )


class DQNSettings(ReplaySettings):
    epsilon: ScheduledFraction = _EPSILON
    target_every: Size = option(250, "Steps between syncs of the target network.")
    double: bool = option(False, "The online network picks a′, and the target network values it.")
    dueling: bool = option(False, "Q = V + A − mean A.")
    quantiles: Count = option(0, "Learn this many quantiles of the return; 0: its mean.", le=1000)
    loss: Annotated[Literal["huber", "mse"], AnyCase] = option(
        "huber", "The loss on the TD error.", needs=[param_is("quantiles", 0)]
    )
    prioritized: bool = option(False, "Replay large errors more often.")
    priority_alpha: Fraction = option(
        0.6, "Priority is |TD error| to this power.", needs=[param_is("prioritized", True)]
    )
    priority_beta: ScheduledFraction = option(
        Schedule.model_construct(start=0.4, end=1.0),
        "How fully importance weights undo the skew.",
        needs=[param_is("prioritized", True)],
    )

    @classmethod
    def objection(cls, task: Task) -> str | None:
        return _needs_discrete_actions(task)

    def defaults(self, task: Task) -> dict[str, Any]:
        defaults = {
            "network": {"hidden": [128, 128], "activation": "relu", "init": "fan_in"},
            "params": {
                "learning_rate": {"start": 1e-3, "end": 5e-5},
                "batch_size": 64,
                "train_every": 32,
                "gradient_steps": 8,
                "tau": 1.0,
                "max_grad_norm": 10.0,
            },
        }
        if not task.spaces.has_images:
            # Huber's loss mutes the rare large errors, at termination, that matter most here.
            return merge(defaults, {"env": {"normalize_obs": True}, "params": {"loss": "mse"}})
        params = {"learning_rate": 1e-4, "batch_size": 32, "target_every": 1000}
        return merge(defaults, {"network": {"hidden": [512]}, "params": params})

    def outputs_per_action(self) -> int:
        return max(1, self.quantiles)
