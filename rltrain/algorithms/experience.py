"""What the off-policy methods share: a replay, and when to learn from it."""

from collections.abc import Callable

import tensorflow as tf

from rltrain.algorithms.agent import Agent
from rltrain.rl.hindsight import WITH_HINDSIGHT
from rltrain.rl.loops import Metrics, repeat
from rltrain.rl.random import Random
from rltrain.rl.replay import Replay, Sample
from rltrain.rl.rollout import Rollout


def make_replay(agent: Agent, kind: type[Replay] = Replay) -> Replay:
    frame_stack = agent.setup.config.env.frame_stack
    params = agent.params
    slots = params.replay_slots(agent.num_envs, frame_stack)
    layout = agent.spaces, agent.num_envs, slots, frame_stack
    if params.hindsight:
        return WITH_HINDSIGHT[kind](params.hindsight, params.n_step, *layout)
    return kind(*layout)


def warming_up(agent: Agent) -> tf.Tensor:
    return agent.steps < agent.params.learning_starts


def times_due(agent: Agent, batch: Rollout, every: int, after: int = 0) -> tf.Tensor:
    """How many multiples of `every` steps this rollout passed, counting from step `after`."""
    before = tf.maximum(agent.steps - batch.size, after)
    return tf.maximum(agent.steps // every - before // every, 0)


def update_from_replay(
    agent: Agent,
    replay: Replay,
    batch: Rollout,
    random: Random,
    update: Callable[[Sample, Random], Metrics],
) -> Metrics:
    """The updates that fell due during `batch`, on whatever the replay holds."""
    params = agent.params

    def sample_and_update(index: tf.Tensor) -> Metrics:
        fresh = random.fork(index)
        slot = replay.choose(params.batch_size, fresh)
        return update(replay.read(slot, params.n_step, params.gamma, agent.reward_scale), fresh)

    rounds = times_due(agent, batch, params.train_every, params.learning_starts)
    return repeat(rounds * params.gradient_steps, sample_and_update)
