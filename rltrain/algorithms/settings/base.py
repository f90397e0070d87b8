"""Settings that algorithms share, and what the trainer asks of any algorithm's settings."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

from pydantic import WrapValidator

from rltrain.config.conditions import LEARNING, NETWORK, Condition
from rltrain.config.fields import (
    UNSET,
    AnyCase,
    Count,
    Depends,
    Fraction,
    Positive,
    Scheduled,
    ScheduledFraction,
    Section,
    Size,
    option,
    plain,
    traits,
)
from rltrain.config.overrides import apply_overrides
from rltrain.envs.task import Task
from rltrain.errors import InputError

LONG_EPISODE = 1000
_LEARNING_STARTS = Condition(
    "a `total_steps` beyond it, since the run would end before its first update",
    lambda plan: plan.settings.learning_starts < plan.config.total_steps,
    ("total_steps",),
)
_gamma = partial(option, description="Discount factor γ.", needs=[LEARNING])
# Looking 100 steps ahead in an episode of 1,000, an agent sprints and falls, or never lands.
FARSIGHTED_GAMMA = _gamma(Depends(0.99, long=0.995, images=0.99))
# Where every step costs, looking far ahead blurs near and far, and makes a crash look cheap.
_GOAL_GAMMA = 0.95
SAC_GAMMA = _gamma(Depends(0.99, goals=_GOAL_GAMMA, long=0.995, images=0.99))


class Settings(Section):
    """Floats and schedules are read at run time, so changing them compiles nothing."""

    learns: ClassVar[bool] = True
    can_remember: ClassVar[bool] = False
    # This algorithm's defaults for keys outside `params`, on top of those of its base classes.
    shared_defaults: ClassVar[dict[str, Any]] = {}
    # Settings that belong with trained weights: a run that starts from those takes them up.
    part_of_policy: ClassVar[tuple[str, ...]] = ()

    gamma: Fraction = _gamma(0.99)

    @classmethod
    def objection(cls, task: Task) -> str | None:
        """Why the algorithm cannot work on this task, if it cannot."""
        return None

    @classmethod
    def declared_defaults(cls) -> dict[str, Depends]:
        """By dotted key, what `shared_defaults` and the fields say."""
        declared = {
            key: Depends.of(default)
            for base in reversed(cls.__mro__)
            for key, default in vars(base).get("shared_defaults", {}).items()
        }
        for name, field in cls.model_fields.items():
            if not field.is_required() and (default := traits(field).default):
                declared[f"params.{name}"] = default
        return declared

    def cases(self, task: Task) -> set[str]:
        """Which of the cases that a `Depends` may name this run is."""
        fits = {
            "box": task.spaces.actions.has_amounts,
            "goals": task.goals is not None,
            "images": task.spaces.has_images,
            "long": (task.time_limit or 0) >= LONG_EPISODE,
        }
        return {case for case, holds in fits.items() if holds}

    def defaults(self, task: Task) -> dict[str, Any]:
        """Config values that suit the task, for whatever the user left out."""
        return self._defaults_in(self.cases(task), self.declared_defaults())

    def defaults_for_memory(self, task: Task) -> dict[str, Any]:
        """Those that are different with `network.memory`."""
        declared = {k: d for k, d in self.declared_defaults().items() if "memory" in d.by_case}
        return self._defaults_in(self.cases(task) | {"memory"}, declared)

    def defaults_beside(self, given: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
        """Those that must follow what the user did give. All three have dotted keys."""
        return {}

    @staticmethod
    def _defaults_in(cases: set[str], declared: dict[str, Depends]) -> dict[str, Any]:
        chosen = {key: default.choose(cases) for key, default in declared.items()}
        return apply_overrides({}, {k: plain(v) for k, v in chosen.items() if v is not UNSET})

    def resolve(self, task: Task) -> dict[str, Any]:
        """Settings that were left as `auto`, decided. May raise InputError."""
        return {}

    def notices(self, task: Task) -> list[str]:
        """What the user should know about the decisions of `resolve`."""
        return []

    def rollout(self, num_envs: int) -> int | None:
        """Steps that each copy takes before `learn`; None for one whole episode each."""
        return getattr(self, "rollout_steps", 32)

    def sequence(self, num_envs: int) -> int | None:
        """Steps through which memory is unrolled; None for whole episodes."""
        return self.rollout(num_envs)

    def replay_slots(self, num_envs: int, frame_stack: int) -> int:
        """Replay slots for each copy."""
        return 0

    def outputs_per_action(self) -> int:
        return 1

    def has_critic(self) -> bool:
        return False

    def uses_table(self) -> bool:
        return False

    def asynchronous_workers(self) -> int:
        return 0


class RandomSettings(Settings):
    learns = False


# Keys that algorithms share, each with a default of its own.
rollout_steps = partial(
    option, description="Steps that each copy takes between rounds of learning."
)
batch_size = partial(option, description="Transitions in a minibatch.")
epochs = partial(option, description="Passes over each rollout.")
learning_rate = partial(option, description="Step size.")
max_grad_norm = partial(
    option, description="Scale down longer gradients; null never does.", needs=[NETWORK]
)
buffer_size = partial(option, description="Replay slots: one per step, and one per episode.")
learning_starts = partial(
    option,
    description="Steps of uniform actions before the first update.",
    needs=[_LEARNING_STARTS],
)
train_every = partial(option, description="Steps between rounds of updates.")
gradient_steps = partial(option, description="Updates in each round.")
n_step = partial(option, description="Rewards summed before bootstrapping.", le=1000)
tau = partial(option, description="Share of the online weights that a sync gives the target.", gt=0)
hold_noise = partial(
    option,
    description="Share of the time in which exploration keeps its noise for 2 to 64 steps; "
    "null draws afresh at every step.",
    before=None,
)


class GradientSettings(Settings):
    learning_rate: Scheduled = learning_rate(1e-3)
    optimizer: Annotated[Literal["adam", "rmsprop", "sgd"], AnyCase] = option(
        "adam", "The Keras optimiser.", needs=[NETWORK]
    )
    max_grad_norm: Positive | None = max_grad_norm(None)
    hold_noise: ScheduledFraction | None = hold_noise(None)

    # So that a network learns the same in any units.
    shared_defaults: ClassVar = {"env.normalize_obs": True, "env.normalize_reward": True}


_USUAL_GOALS = 4
_MOST_GOALS = 100


def _auto_or_count(given: Any, _: Any) -> Any:
    if isinstance(given, bool):
        return given * _USUAL_GOALS
    if str(given).lower() == "auto":
        return "auto"
    if given not in range(_MOST_GOALS + 1):
        raise ValueError(f"should be auto, or a whole number from 0 to {_MOST_GOALS}")
    return int(given)


def _obstacle_to_hindsight(task: Task) -> str | None:
    if task.goals is None:
        return "the observation has no `achieved_goal` and `desired_goal`, two arrays of one shape"
    return found if isinstance(found := task.goals(), str) else None


class ReplaySettings(GradientSettings):
    gamma: Fraction = _gamma(Depends(0.99, goals=_GOAL_GAMMA))
    buffer_size: Size = buffer_size(100_000)
    batch_size: Size = batch_size(256)
    learning_starts: Count = learning_starts(1000)
    train_every: Size = train_every(1)
    gradient_steps: Size = gradient_steps(1)
    n_step: Size = n_step(1)
    tau: Fraction = tau(0.005)
    hindsight: Annotated[int | str, WrapValidator(_auto_or_count)] = option(
        "auto",
        f"Relabelled goals for each step; `auto` is {_USUAL_GOALS} where the environment is "
        "goal-conditioned, and 0 elsewhere.",
        before=0,
    )

    def resolve(self, task: Task) -> dict[str, Any]:
        obstacle = self.hindsight and _obstacle_to_hindsight(task)
        if self.hindsight == "auto":
            return {"hindsight": 0 if obstacle else _USUAL_GOALS}
        if obstacle:
            raise InputError(f"params.hindsight: {obstacle}.")
        return {}

    def notices(self, task: Task) -> list[str]:
        obstacle = self.hindsight == "auto" and task.goals and _obstacle_to_hindsight(task)
        return [f"Hindsight replay is off: {obstacle}."] if obstacle else []

    def rollout(self, num_envs: int) -> int:
        return -(-self.train_every // num_envs)

    def replay_slots(self, num_envs: int, frame_stack: int) -> int:
        # One rollout must fit, even if each of its steps ends an episode.
        return max(-(-self.buffer_size // num_envs), 2 * self.rollout(num_envs) + frame_stack + 1)
