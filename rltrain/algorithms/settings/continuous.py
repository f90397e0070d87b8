"""Settings of the off-policy actor-critics."""

from typing import ClassVar

from rltrain.algorithms.settings.base import ReplaySettings, buffer_size
from rltrain.config.conditions import param_above, param_is
from rltrain.config.fields import Depends, NonNegative, Number, Positive, Scheduled, Size, option
from rltrain.envs.task import Task


class ContinuousSettings(ReplaySettings):
    buffer_size: Size = buffer_size(Depends(1_000_000, images=100_000))

    shared_defaults: ClassVar = {
        "total_steps": 50_000,
        "network.hidden": [256, 256],
        "network.activation": "relu",
        "network.init": "fan_in",
    }

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if not task.spaces.actions.continuous:
            return "it needs Box actions"
        return None if task.spaces.actions.bounded else "it needs finite action bounds"

    def has_critic(self) -> bool:
        return True


class SACSettings(ContinuousSettings):
    temperature: Positive = option(1.0, "α, the weight of entropy, or its first value.")
    learn_temperature: bool = option(True, "Adjust α so that entropy tends to `target_entropy`.")
    target_entropy: Number | None = option(
        None,
        "null: minus the number of action dimensions.",
        needs=[param_is("learn_temperature", True, instead="params.temperature")],
    )


class TD3Settings(ContinuousSettings):
    action_noise: Scheduled = option(0.1, "Spread of the exploration noise, on the scale [-1, 1].")
    target_noise: NonNegative = option(
        0.2,
        "Spread of the noise that smooths the target action.",
        needs=[param_above("target_noise_clip", 0)],
    )
    target_noise_clip: NonNegative = option(
        0.5, "Bound on that noise.", needs=[param_above("target_noise", 0)]
    )
    policy_delay: Size = option(2, "Critic updates for each update of the actor and the targets.")
