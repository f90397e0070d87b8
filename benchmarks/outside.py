"""Train on other people's environments as they ship, and hold each score against a plain loop.

python -m benchmarks.outside [NAME ...]
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from statistics import fmean, variance
from typing import Any, NamedTuple

import gymnasium as gym

import rltrain

SEED = 1000
# Two means of different episodes may be this many standard errors apart.
TOLERANCE = 3.0


class Case(NamedTuple):
    config: dict[str, Any]
    # Makes what the plain loop plays.
    plain: Callable[[], gym.Env]
    episodes: int = 50
    # For `evaluate`: another environment, or the objects that no checkpoint holds.
    env: Any = None


def minigrid() -> Case:
    name = "minigrid:MiniGrid-Empty-Random-5x5-v0"
    return Case({"algorithm": "ppo", "env": name, "total_steps": 30_000}, partial(gym.make, name))


def highway() -> Case:
    name = "highway_env:highway-fast-v0"
    params = {"gamma": 0.8, "learning_starts": 200, "train_every": 1, "target_every": 50}
    config = {"algorithm": "dqn", "env": name, "total_steps": 1_500, "params": params}
    return Case(config | {"eval": {"every": 0}}, partial(gym.make, name), episodes=15)


def trading() -> Case:
    from gym_anytrading.datasets import STOCKS_GOOGL

    kwargs = {"df": STOCKS_GOOGL, "window_size": 10, "frame_bound": (10, 1800)}
    held_out, data = {"frame_bound": (1810, 2300)}, {"kwargs": {"df": STOCKS_GOOGL}}
    config = {
        "algorithm": "ppo",
        "env": {"id": "stocks-v0", "kwargs": kwargs, "normalize_obs": True},
        "total_steps": 50_000,
        "eval": {"env": {"kwargs": held_out}, "episodes": 1},
    }
    return Case(config, partial(gym.make, "stocks-v0", **kwargs | held_out), 2, data)


def vector_cartpole() -> Case:
    env = partial(gym.make_vec, "CartPole-v1", vectorization_mode="vector_entry_point")
    config = {"algorithm": "ppo", "env": env, "total_steps": 100_000}
    return Case(config, partial(gym.make, "CartPole-v1"), 20, env)


def envpool_lunarlander() -> Case:
    config = {"algorithm": "ppo", "env": "envpool:LunarLander-v3", "total_steps": 500_000}
    return Case(config, partial(gym.make, "LunarLander-v3"), env="LunarLander-v3")


CASES = (minigrid, highway, trading, vector_cartpole, envpool_lunarlander)


def plain_loop(env: gym.Env, act: Callable[[Any], Any], episodes: int) -> list[float]:
    returns = []
    for episode in range(episodes):
        observation, _ = env.reset(seed=None if episode else SEED)
        total, over = 0.0, False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total, over = total + float(reward), terminated or truncated
        returns.append(total)
    return returns


def measure(name: str, case: Case, folder: str) -> bool:
    result = rltrain.fit(case.config, {"seed": SEED}, out=f"{folder}/{name}")
    policy = rltrain.load(result.run_dir)
    ours = rltrain.evaluate(policy, case.episodes, env=case.env).returns
    with case.plain() as plain:
        theirs = plain_loop(plain, policy.act, case.episodes)
        plain.action_space.seed(SEED)
        chance = plain_loop(plain, lambda _: plain.action_space.sample(), case.episodes)
    error = ((variance(ours) + variance(theirs)) / case.episodes) ** 0.5
    agrees = abs(fmean(ours) - fmean(theirs)) <= TOLERANCE * error + 1e-6
    means = " | ".join(f"{fmean(returns):.4g}" for returns in (ours, theirs, chance))
    print(
        f"| {name} | {result.steps:,} | {case.episodes} | {means} | {'yes' if agrees else 'NO'} |"
    )
    return agrees


def main(names: list[str]) -> int:
    print("| Task | Steps | Episodes | `evaluate` | Plain loop | At random | Agree |")
    print("|---|--:|--:|--:|--:|--:|---|")
    chosen = [case for case in CASES if not names or case.__name__ in names]
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [measure(case.__name__, case(), folder) for case in chosen]
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
