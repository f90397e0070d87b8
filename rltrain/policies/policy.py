"""A trained agent, for acting on raw observations."""

import secrets
from typing import Any

import numpy as np
import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.config.schema import Config
from rltrain.engine.compiler.acting_program import ActingProgram
from rltrain.engine.compiler.agent_programs import agent_program
from rltrain.engine.compiler.program import Program
from rltrain.envs.spaces import Spaces
from rltrain.errors import InputError
from rltrain.rl.actions import to_environment
from rltrain.rl.random import Random
from rltrain.rl.rollout import observation_specs


class Policy:
    """Normalisation statistics stay as they were saved."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        # Taken before training adds its own, these are what a policy checkpoint holds.
        self.variables = agent.variables()
        self._programs: dict[tuple[str, bool], Program] = {}
        self._actors: dict[tuple[int, int], ActingProgram] = {}
        self._draws = secrets.randbits(62)

    @property
    def config(self) -> Config:
        return self.agent.setup.config

    @property
    def spaces(self) -> Spaces:
        return self.agent.spaces

    @property
    def has_deterministic_form(self) -> bool:
        return type(self.agent).greedy is not Agent.greedy

    def act(self, observation: Any, stochastic: bool = False, mask: Any = None) -> Any:
        """A member of the action space. `mask` marks the allowed actions."""
        self._draws += 1
        actions = self.act_batch(self._one(observation, mask), np.array([self._draws]), stochastic)
        return self.spaces.actions.members(actions)[0]

    def value(self, observation: Any, mask: Any = None) -> float:
        """The learned V(s), or the Q of the action that `act` takes, in units of reward."""
        values = self.value_batch(self._one(observation, mask))
        if values is None:
            raise InputError(f"This {self.config.algorithm} policy learned no value function.")
        return float(values[0])

    def act_batch(self, leaves: list[np.ndarray], keys: np.ndarray, stochastic: bool) -> np.ndarray:
        """A row's random numbers depend on its key alone."""
        if stochastic or not self.has_deterministic_form:
            return self._program("sample", leaves)(*leaves, keys)[0]
        return self._greedy_actor(leaves)(0, leaves)[0]

    def value_batch(self, leaves: list[np.ndarray]) -> np.ndarray | None:
        program = self._program("value", leaves)
        return program(*leaves)[0] if program.facts else None

    def variables_changed(self) -> None:
        """Acting keeps a copy of the weights until this is called."""
        for actor in self._actors.values():
            actor.variables_changed()

    def _one(self, observation: Any, mask: Any) -> list[np.ndarray]:
        if mask is None and self.spaces.masked:
            raise InputError(
                "This policy was trained with action masks, and without one it may choose a "
                "forbidden action. Pass the environment's mask as mask=."
            )
        spaces = self.spaces.with_mask(mask is not None)
        leaves = spaces.empty(1)
        try:
            spaces.write(leaves, 0, observation, mask)
        except (ValueError, TypeError, LookupError) as error:
            raise InputError(
                f"That observation or mask does not fit the policy: {error}."
            ) from None
        if fault := spaces.fault(leaves):
            raise InputError(f"The policy was given {fault}.")
        if spaces.masked and spaces.actions.none_allowed(leaves[-1]).any():
            raise InputError("The policy was given a mask that allows no action.")
        return leaves

    def _greedy_actor(self, leaves: list[np.ndarray]) -> ActingProgram:
        count, rows = key = len(leaves), len(leaves[0])
        if key not in self._actors:
            specs = observation_specs(
                self.spaces.with_mask(count > len(self.spaces.observed)), rows
            )

            def acting(_: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
                action = self.agent.greedy(dict(zip(specs, tensors, strict=True)))
                return [to_environment(self.spaces.actions, action)]

            self._actors[key] = ActingProgram(
                self.agent, "greedy", acting, [*specs.values()], self.variables, False, None
            )
        return self._actors[key]

    def _program(self, kind: str, leaves: list[np.ndarray]) -> Program:
        masked = len(leaves) > len(self.spaces.observed)
        if (kind, masked) not in self._programs:
            self._programs[kind, masked] = self._trace(kind, self.spaces.with_mask(masked))
        return self._programs[kind, masked]

    def _trace(self, kind: str, spaces: Spaces) -> Program:
        agent, specs = self.agent, observation_specs(spaces, None)

        def function(*tensors: tf.Tensor) -> tuple[list[tf.Tensor], bool]:
            observation = dict(zip(specs, tensors, strict=False))
            if kind == "value":
                value = agent.value(observation)
                return ([], False) if value is None else ([agent.reward_scale.unscale(value)], True)
            action = agent.act(observation, Random(tensors[-1]))
            return [to_environment(spaces.actions, action)], True

        keys = [tf.TensorSpec([None], tf.int64)] if kind == "sample" else []
        # A plain graph takes any batch size, and needs no compiling.
        return agent_program(agent, kind, function, [*specs.values(), *keys], self.variables, False)
