"""Compiled twins of stock environments, and the rule for when one may stand in."""

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rltrain.config.roles import rules_out_twin
from rltrain.config.schema import EnvConfig
from rltrain.envs.stock import is_stock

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
_STOCK_NAMES = {
    *("Acrobot", "CartPole", "MountainCar", "MountainCarContinuous", "Pendulum"),
    *("CliffWalking", "CliffWalkingSlippery", "FrozenLake", "FrozenLake8x8", "Taxi"),
}


def twin_name(config: EnvConfig, spec: EnvSpec, env: gym.Env) -> str | None:
    """The twin that behaves exactly as this environment does, if there is one."""
    kind = type(env.unwrapped)
    stock_class = f"{kind.__module__}.{kind.__name__}".removeprefix("gymnasium.envs.")
    if stock_class not in _TWINS or config.compiled is False:
        return None
    name, implemented = _TWINS[stock_class]
    modified = (
        rules_out_twin(config)
        or spec.id not in gym.registry
        # With a module before one of Gymnasium's ids, that module's version of it is meant.
        or (":" in config.id and spec.id.partition("-v")[0] in _STOCK_NAMES)
        or (spec.kwargs | config.kwargs).keys() - implemented
        or not is_stock(env, spec)
    )
    return None if modified else name
