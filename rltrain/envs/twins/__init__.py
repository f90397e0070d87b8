"""Compiled twins of stock environments, and the rule for when one may stand in."""

import gymnasium as gym

from rltrain.config.schema import EnvConfig

TOY_TEXT = "ToyText"

# Stock class -> its twin, and the keyword arguments that the twin implements.
_TWINS: dict[str, tuple[str, set[str]]] = {
    "classic_control.acrobot.AcrobotEnv": ("Acrobot", set()),
    "classic_control.cartpole.CartPoleEnv": ("CartPole", set()),
    "classic_control.continuous_mountain_car.Continuous_MountainCarEnv": (
        "MountainCarContinuous",
        set(),
    ),
    "classic_control.mountain_car.MountainCarEnv": ("MountainCar", set()),
    "classic_control.pendulum.PendulumEnv": ("Pendulum", set()),
    "toy_text.cliffwalking.CliffWalkingEnv": (TOY_TEXT, {"is_slippery"}),
    "toy_text.frozen_lake.FrozenLakeEnv": (
        TOY_TEXT,
        {"desc", "map_name", "is_slippery", "success_rate", "reward_schedule"},
    ),
    "toy_text.taxi.TaxiEnv": (TOY_TEXT, {"is_rainy", "rainy_probability"}),
}


def twin_name(config: EnvConfig, core: gym.Env) -> str | None:
    """The twin that behaves exactly as this environment does, if there is one."""
    stock_class = f"{type(core).__module__}.{type(core).__name__}".removeprefix("gymnasium.envs.")
    if stock_class not in _TWINS or core.spec is None or config.compiled is False:
        return None
    name, implemented = _TWINS[stock_class]
    registered = gym.registry.get(core.spec.id)
    modified = (
        config.wrappers
        or config.log_info
        or config.workers
        or config.frame_stack > 1
        or registered is None
        or registered.additional_wrappers
        or core.spec.kwargs.keys() - implemented
        or core.spec.kwargs.get("map_name", "") is None  # each copy would draw its own map
    )
    return None if modified else name
