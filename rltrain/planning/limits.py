"""What a run will need, checked before anything is allocated."""

import math

from rltrain.algorithms.settings.base import Settings
from rltrain.config.schema import Config
from rltrain.envs.task import Task
from rltrain.errors import InputError
from rltrain.machine import available_memory
from rltrain.networks.sizes import count_weights, layer_widths, memory_width
from rltrain.runs.tensor_file import TensorFile

MAX_WEIGHTS = 200_000_000
MAX_ROLLOUT = 10_000_000
# Weights are only estimated before they are built, and so few cost little to build.
_ESTIMATE_SLACK = 4
_HARMLESS_WEIGHTS = 4_000_000
_TENSORFLOW_BYTES = 900 * 2**20
# Up to three networks, each with gradients, two optimiser moments and a target or a best copy.
_BYTES_PER_WEIGHT = 3 * 6 * 4
# Activations of the Nature CNN, for each pixel position.
_CNN_FLOATS_PER_PIXEL = 4
_MEMORY_KEYS = {
    "networks": "network.hidden or network.critic",
    "replay": "params.buffer_size",
    "rollouts": "env.num_envs, params.rollout_steps, params.batch_size or env.episode_cap",
}


def network_widths(config: Config, settings: Settings, task: Task) -> list[int]:
    outputs = task.spaces.actions.width * settings.outputs_per_action()
    return layer_widths(config.network, task.spaces, outputs)


def memory_needed(config: Config, settings: Settings, task: Task) -> dict[str, int]:
    """An estimate in bytes, by part."""
    env, spaces = config.env, task.spaces
    observation = sum(leaf.nbytes for leaf in spaces.leaves) + 4 * memory_width(config.network)
    rest_of_step = 8 * math.prod(spaces.actions.agent_shape) + 16
    if settings.uses_table():
        networks, activations = 16 * (spaces.states or 0) * spaces.actions.width, 0
    else:
        widths = network_widths(config, settings, task)
        networks, activations = _BYTES_PER_WEIGHT * count_weights(widths), 4 * 2 * sum(widths)
        if spaces.has_images:
            activations += (
                4 * observation + 4 * _CNN_FLOATS_PER_PIXEL * observation // env.frame_stack
            )
    slots = env.num_envs * settings.replay_slots(env.num_envs, env.frame_stack)
    rollout = _rollout_size(config, settings, task)
    minibatch = getattr(settings, "batch_size", 0) if slots else 0
    goals = getattr(settings, "hindsight", 0)
    labels = goals and 4 * (1 + goals) * (4 + dict(settings)["n_step"])
    pairs = 16 * settings.outputs_per_action() ** 2
    workers = max(1, settings.asynchronous_workers())
    return {
        "tensorflow": _TENSORFLOW_BYTES,
        "networks": workers * networks,
        "replay": slots * (observation // env.frame_stack + rest_of_step + labels),
        "rollouts": workers
        * (rollout + minibatch)
        * (4 * observation + rest_of_step + activations + pairs),
    }


def check_network_size(config: Config, settings: Settings, task: Task) -> None:
    weights = 0 if settings.uses_table() else count_weights(network_widths(config, settings, task))
    if weights > MAX_WEIGHTS:
        key = "network.hidden or network.critic" if config.network.critic else "network.hidden"
        raise InputError(
            f"{key}: that makes {weights:,} weights, and the limit is {MAX_WEIGHTS:,}."
        )


def require_weights_in(file: TensorFile, config: Config, settings: Settings, task: Task) -> None:
    """Refuse a checkpoint that is far too small for the policy that would be built for it."""
    spaces = task.spaces
    observation = sum(max(leaf.features, math.prod(leaf.shape)) for leaf in spaces.observed)
    needed = observation if config.env.normalize_obs or config.network.normalize_pixels else 0
    if settings.uses_table():
        needed += (spaces.states or 0) * spaces.actions.width
    elif config.algorithm != "random":
        inputs, *widths = network_widths(config, settings, task)
        # An encoder of the user's own may shrink its input by any amount.
        needed += count_weights([inputs // 16 if config.network.encoder else inputs, *widths])
    held = sum(map(math.prod, file.shapes.values()))
    if needed > _ESTIMATE_SLACK * held + _HARMLESS_WEIGHTS:
        raise InputError(
            f"{file.path} does not fit its config: that describes about {needed:,} weights, and "
            f"the file holds {held:,}."
        )


def check_limits(config: Config, settings: Settings, task: Task) -> None:
    check_network_size(config, settings, task)
    if (rollout := _rollout_size(config, settings, task)) > MAX_ROLLOUT:
        raise InputError(
            f"One rollout could take {rollout:,} steps, and the limit is {MAX_ROLLOUT:,}. "
            "Lower env.num_envs, or the steps that each copy takes."
        )
    needed, available = memory_needed(config, settings, task), available_memory()
    if sum(needed.values()) > available:
        largest = max(_MEMORY_KEYS, key=needed.__getitem__)
        raise InputError(
            f"This run needs about {gigabytes(sum(needed.values()))} of memory "
            f"({largest}: {gigabytes(needed[largest])}), and the limit is the "
            f"{gigabytes(available)} available. Lower {_MEMORY_KEYS[largest]}."
        )


def gigabytes(count: int) -> str:
    return f"{count / 1e9:,.2f} GB"


def _rollout_size(config: Config, settings: Settings, task: Task) -> int:
    env = config.env
    return env.num_envs * (settings.rollout(env.num_envs) or task.time_limit or env.cap)
