"""Programs over an agent: what tells one from another, and whether XLA compiles it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.config.roles import traced_settings
from rltrain.engine.compiler.program import Program


def uses_xla(agent: Agent) -> bool:
    """XLA wins on small dense networks. On convolutions, the plain graph's kernels do."""
    choice = agent.setup.config.network.xla
    return not agent.spaces.has_images if choice == "auto" else bool(choice)


def agent_program(
    agent: Agent,
    purpose: Any,
    function: Callable[..., Any],
    inputs: Sequence[tf.TensorSpec],
    variables: Mapping[str, tf.Variable],
    xla: bool,
) -> Program:
    """`purpose` names the function, with whatever else beside the agent shapes it."""
    config, kind = agent.setup.config, type(agent)
    identity = [
        purpose,
        kind,
        agent.params.structure(),
        agent.spaces,
        traced_settings(config),
    ]
    # The cache cannot tell when a user's code has changed, so that is always traced afresh.
    owners = (kind.__module__, type(agent.setup.settings).__module__)
    all_ours = all(name.startswith("rltrain.") for name in owners) and not config.network.encoder
    everything = {**variables, **agent.unsaved_variables()}
    return Program(function, inputs, everything, identity if all_ours else None, xla)
