"""Algorithms by name. The built-in ones register exactly as a user's do."""

import importlib
from dataclasses import dataclass
from typing import Any

from rltrain.algorithms.settings import continuous, policy_gradient, value_based
from rltrain.algorithms.settings.base import RandomSettings, Settings
from rltrain.config.imports import ImportScope
from rltrain.errors import InputError, suggest


@dataclass(frozen=True)
class Algorithm:
    name: str
    agent: type | str
    settings: type[Settings]
    summary: str

    def agent_class(self) -> Any:
        if not isinstance(self.agent, str):
            return self.agent
        module, _, name = self.agent.partition(":")
        return getattr(importlib.import_module(module), name)

    @property
    def built_in(self) -> bool:
        return isinstance(self.agent, str) and self.agent.startswith("rltrain.")


ALGORITHMS: dict[str, Algorithm] = {}


def register(
    name: str, agent: type | str, settings: type[Settings] = Settings, summary: str = ""
) -> None:
    """Add an algorithm. An `agent` given as `module:Class` is imported only to train or act."""
    key = _spelling(name)
    if key in ALGORITHMS and ALGORITHMS[key].built_in:
        raise InputError(f"'{key}' is a built-in algorithm. Register yours under another name.")
    ALGORITHMS[key] = Algorithm(key, agent, settings, summary)


def find_algorithm(given: str, scope: ImportScope) -> Algorithm:
    """By name, or by `module:name`, where importing the module registers it."""
    module, _, name = given.strip().rpartition(":")
    if module:
        scope.module(module)
    if (key := _spelling(name)) not in ALGORITHMS:
        raise InputError(f"there is no algorithm '{name}'. {suggest(key, ALGORITHMS)}")
    return ALGORITHMS[key]


def _spelling(name: str) -> str:
    return name.strip().lower().replace("-", "_").replace(" ", "_")


for _name, _agent, _settings, _summary in (
    ("random", "UniformRandom", RandomSettings, "Uniform actions: the floor for any comparison"),
    ("reinforce", "Reinforce", policy_gradient.ReinforceSettings, "Monte Carlo policy gradient"),
    ("actor_critic", "ActorCritic", policy_gradient.ActorCriticSettings, "One-step actor-critic"),
    ("a2c", "A2C", policy_gradient.A2CSettings, "Synchronous advantage actor-critic"),
    ("a3c", "A3C", policy_gradient.A3CSettings, "Asynchronous A2C; not repeatable from its seed"),
    ("trpo", "TRPO", policy_gradient.TRPOSettings, "Trust-region policy optimisation"),
    ("ppo", "PPO", policy_gradient.PPOSettings, "Proximal policy optimisation: clip or KL penalty"),
    ("value_iteration", "ValueIteration", value_based.ValueIterationSettings, "Bellman sweeps"),
    ("monte_carlo", "MonteCarlo", value_based.MonteCarloSettings, "Control from sampled returns"),
    ("sarsa", "Sarsa", value_based.SarsaSettings, "On-policy TD control: table or network"),
    ("q_learning", "QLearning", value_based.QLearningSettings, "Off-policy TD control, and PQN"),
    ("dqn", "DQN", value_based.DQNSettings, "Double, dueling, n-step, prioritised, quantile DQN"),
    ("sac", "SAC", continuous.SACSettings, "Soft actor-critic"),
    ("td3", "TD3", continuous.TD3Settings, "Twin delayed deterministic policy gradient"),
):
    register(_name, f"rltrain.algorithms.{_name}:{_agent}", _settings, _summary)
