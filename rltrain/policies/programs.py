"""The compiled forms of a trained agent, each made when it is first needed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.engine.compiler.acting_program import ActingProgram
from rltrain.engine.compiler.agent_programs import agent_program
from rltrain.engine.compiler.program import Program
from rltrain.rl.actions import to_environment
from rltrain.rl.random import Random
from rltrain.rl.rollout import observation_specs


class PolicyPrograms:
    """`leaves` are a batch's observed arrays, then any mask, then any memory."""

    def __init__(self, agent: Agent, variables: Mapping[str, tf.Variable]) -> None:
        self._agent, self._variables = agent, variables
        self.has_deterministic_form = type(agent).greedy is not Agent.greedy
        self._programs: dict[tuple[str, int], Program] = {}
        self._actors: dict[tuple[int, int], ActingProgram] = {}

    def act(self, leaves: list[np.ndarray], keys: np.ndarray, stochastic: bool) -> list[np.ndarray]:
        """The environment's actions, then any memory after them."""
        if stochastic or not self.has_deterministic_form:
            return self._program("sample", len(leaves))(*leaves, keys)
        return self._greedy_actor(len(leaves), len(leaves[0]))(0, leaves)

    def value(self, leaves: list[np.ndarray]) -> np.ndarray | None:
        program = self._program("value", len(leaves))
        return program(*leaves)[0] if program.facts else None

    def variables_changed(self) -> None:
        for actor in self._actors.values():
            actor.variables_changed()

    def _specs(self, leaves: int, rows: int | None) -> dict[str, tf.TensorSpec]:
        spaces, memory = self._agent.spaces, self._agent.memory_width
        masked = leaves > len(spaces.observed) + bool(memory)
        return observation_specs(spaces.with_mask(masked), rows, memory=memory)

    def _greedy_actor(self, leaves: int, rows: int) -> ActingProgram:
        if (leaves, rows) not in self._actors:
            agent, specs = self._agent, self._specs(leaves, rows)

            def acting(_: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
                observation, memory = agent.recall(dict(zip(specs, tensors, strict=True)))
                return [to_environment(agent.spaces.actions, agent.greedy(observation)), *memory]

            self._actors[leaves, rows] = ActingProgram(
                agent, "greedy", acting, [*specs.values()], self._variables, False, None
            )
        return self._actors[leaves, rows]

    def _program(self, kind: str, leaves: int) -> Program:
        if (kind, leaves) not in self._programs:
            self._programs[kind, leaves] = self._trace(kind, self._specs(leaves, None))
        return self._programs[kind, leaves]

    def _trace(self, kind: str, specs: dict[str, tf.TensorSpec]) -> Program:
        agent = self._agent

        def function(*tensors: tf.Tensor) -> tuple[list[Any], bool]:
            observation, memory = agent.recall(dict(zip(specs, tensors, strict=False)))
            if kind == "value":
                value = agent.value(observation)
                return ([], False) if value is None else ([agent.reward_scale.unscale(value)], True)
            action = agent.act(observation, Random(tensors[-1]))
            return [to_environment(agent.spaces.actions, action), *memory], True

        keys = [tf.TensorSpec([None], tf.int64)] if kind == "sample" else []
        # A plain graph takes any batch size, and needs no compiling.
        return agent_program(
            agent, kind, function, [*specs.values(), *keys], self._variables, False
        )
