"""Acting on observations, one call for each step of the environment.

A call into TensorFlow costs five times what a small policy's arithmetic does. So where it can, the
traced policy is cut in two. TensorFlow works out what does not depend on the observation (weights,
normalisers, noise) for many steps in one call, and NumPy does the rest at each step.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.engine.compiler import numpy_graph
from rltrain.engine.compiler.agent_programs import agent_program
from rltrain.engine.compiler.fast_path import FEWEST_CALLS_TO_GAIN

Acting = Callable[..., Sequence[tf.Tensor]]

_TICK = tf.TensorSpec((), tf.int64)
_MOST_TICKS_AHEAD = 256


class ActingProgram:
    """Runs `acting(tick, *leaves)`, where `tick` numbers the step for its random numbers.

    `calls` is about how many calls are made between changes to the variables.
    """

    def __init__(
        self,
        agent: Agent,
        purpose: str,
        acting: Acting,
        leaves: Sequence[tf.TensorSpec],
        variables: Mapping[str, tf.Variable],
        xla: bool,
        calls: int | None,
    ) -> None:
        program = partial(agent_program, agent, variables=variables, xla=xla)
        self._ahead = min(calls or _MOST_TICKS_AHEAD, _MOST_TICKS_AHEAD)
        self._given: dict[int, list[np.ndarray]] = {}
        self._in_numpy = None
        if self._ahead >= FEWEST_CALLS_TO_GAIN and not agent.spaces.has_images:
            groundwork = partial(_groundwork, acting, leaves, self._ahead)
            self._program = program([purpose, leaves, self._ahead], groundwork, [_TICK])
            if self._program.facts:
                nodes, outputs, self._varies = self._program.facts
                self._in_numpy = numpy_graph.runnable(nodes, outputs)
                return
            # Only a program that has run is cached, and this one's verdict is worth keeping.
            self._program(np.int64(0))
        self._program = program(purpose, lambda *given: (acting(*given), None), [_TICK, *leaves])

    @property
    def runs_in_numpy(self) -> bool:
        return self._in_numpy is not None

    def __call__(self, tick: int, leaves: Sequence[np.ndarray]) -> list[np.ndarray]:
        if self._in_numpy is None:
            return self._program(np.int64(tick), *leaves)
        given = self._given.get(tick)
        if given is None:
            given = self._look_ahead(tick)[tick]
        return self._in_numpy([*leaves, *given])

    def variables_changed(self) -> None:
        self._given = {}

    def _look_ahead(self, first: int) -> dict[int, list[np.ndarray]]:
        ticks = range(first, first + self._ahead)
        arrays = zip(self._program(np.int64(first)), self._varies, strict=False)
        columns = [values if varies else [values] * self._ahead for values, varies in arrays]
        self._given = {tick: given for tick, *given in zip(ticks, *columns, strict=True)}
        return self._given


def _groundwork(
    acting: Acting, leaves: Sequence[tf.TensorSpec], count: int, first_tick: tf.Tensor
) -> tuple[list[tf.Tensor], Any]:
    """What NumPy needs for `count` ticks, with a row for each where it varies with the tick."""
    facts: list[Any] = []

    @tf.function(autograph=False)
    def given_at(tick: tf.Tensor) -> list[tf.Tensor]:
        # Nothing that is returned depends on these, so they are never computed.
        blank = [
            tf.raw_ops.PlaceholderWithDefault(input=tf.zeros(s.shape, s.dtype), shape=s.shape)
            for s in leaves
        ]
        given, nodes, outputs = numpy_graph.split(blank, acting(tick, *blank))
        after_tick = {tick.op, *numpy_graph.downstream([tick])}
        facts[:] = nodes, outputs, [tensor.op in after_tick for tensor in given]
        # A program must return something.
        return given or [tick]

    try:
        given = given_at(first_tick)
    except numpy_graph.Unsupported:
        return [first_tick], None
    varies = facts[-1]
    if varying := list(compress(given, varies)):
        rows = tf.map_fn(
            lambda tick: list(compress(given_at(tick), varies)),
            first_tick + tf.range(count, dtype=tf.int64),
            fn_output_signature=list(map(tf.TensorSpec.from_tensor, varying)),
        )
        given = [rows.pop(0) if flag else same for same, flag in zip(given, varies, strict=True)]
    return given, facts
