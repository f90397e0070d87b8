"""One update of each deep algorithm against its paper's formulas, written out in NumPy.

The networks are linear, the optimiser is plain descent, and gradients are finite differences.
"""

import numpy as np
import pytest
import tensorflow as tf
from helpers import config

from rltrain.planning.plan import plan_run
from rltrain.rl.normalization import RewardScale
from rltrain.rl.random import Random
from rltrain.rl.replay import Sample
from rltrain.rl.rollout import Rollout
from rltrain.rl.state import zeros

RATE, TAU, ROWS = 0.1, 0.25, 6
REWARD = np.array([1.0, -2.0, 0.5, 3.0, 0.0, -0.25])
DISCOUNT = np.array([0.9, 0.0, 0.9, 0.81, 0.9, 0.9])
CHOICE = np.array([0, 1, 1, 0, 1, 0])
EACH = np.arange(ROWS)


class FixedNoise:
    """Stands in for `Random`: every normal draw is these numbers."""

    draws = np.array([[-1.5], [0.3], [2.0], [-0.2], [0.9], [-0.7]])

    def per_row(self, rows):
        return self

    def normal(self, shape):
        return tf.constant(self.draws, tf.float32)


def linear_agent(name, env, **params):
    params |= {"optimizer": "sgd", "learning_rate": RATE, "max_grad_norm": None}
    env = {"id": env, "normalize_obs": False, "normalize_reward": False, "num_envs": 1}
    agent = plan_run(config(name, env, params=params, network={"hidden": []})).make_agent()
    agent.start_training()
    return agent


def numbers(seed, *shape):
    return np.random.default_rng(seed).normal(0, 0.6, shape).astype(np.float32).astype(float)


def scramble(seed, variable):
    variable.assign(values := numbers(seed, *variable.shape))
    return values


def linear(weights, inputs, *widths):
    """Each head's output. The vector holds a head's matrix, then its bias, then the next head."""
    with_one = np.column_stack([inputs, np.ones(len(inputs))])
    heads = np.split(weights, np.cumsum(widths)[:-1] * with_one.shape[1])
    return [with_one @ head.reshape(with_one.shape[1], -1) for head in heads]


def descend(loss, weights):
    nudges = 1e-6 * np.eye(len(weights))
    return weights - RATE * np.array([loss(weights + n) - loss(weights - n) for n in nudges]) / 2e-6


def tensor(values):
    return tf.constant(values, tf.float32 if values.dtype == float else values.dtype)


def sample_of(before, action, after):
    before, after = ({"observation": tensor(x)} for x in (before, after))
    return Sample(before, *map(tensor, (action, REWARD, DISCOUNT)), after, tensor(EACH))


def assert_holds(variable, expected):
    np.testing.assert_allclose(variable.numpy(), expected, atol=2e-5)


@pytest.mark.parametrize("double", [False, True])
def test_dqn_with_prioritised_weights(double):
    params = {"prioritized": True, "priority_alpha": 0.6, "priority_beta": 0.4, "loss": "huber"}
    agent = linear_agent("dqn", "CartPole-v1", double=double, buffer_size=16, **params)
    online, target = scramble(0, agent.network.weights), scramble(1, agent.target)
    before, after, priority = numbers(2, ROWS, 4), numbers(3, ROWS, 4), 1.0 + EACH
    agent.replay.priorities.set(tensor(EACH), tensor(priority))
    agent.update(sample_of(before, CHOICE, after), None)

    (valued,), (rated,) = linear(target, after, 2), linear(online, after, 2)
    assert (valued.argmax(1) != rated.argmax(1)).any()
    aim = REWARD + DISCOUNT * valued[EACH, (rated if double else valued).argmax(1)]
    weight = (ROWS * priority / priority.sum()) ** -0.4

    def size(weights):
        return np.abs(aim - linear(weights, before, 2)[0][EACH, CHOICE])

    def loss(weights):
        huber = np.where(size(weights) < 1, size(weights) ** 2 / 2, size(weights) - 0.5)
        return np.mean(weight / weight.max() * huber)

    assert_holds(agent.network.weights, descend(loss, online))
    assert_holds(agent.replay.priorities.get(tensor(EACH)), size(online) ** 0.6)


def test_ppo_over_two_epochs():
    params = {"gamma": 0.9, "gae_lambda": 0.8, "clip_range": 0.02, "epochs": 2}
    params |= {"entropy_coef": 0.3, "value_coef": 0.7, "normalize_advantage": True}
    agent = linear_agent("ppo", "CartPole-v1", rollout_steps=ROWS, batch_size=ROWS, **params)
    start = scramble(0, agent.network.weights)
    before, after, terminated, truncated = (
        numbers(1, ROWS, 4),
        numbers(2, ROWS, 4),
        EACH == 1,
        EACH == 3,
    )
    columns = ({"observation": before}, CHOICE, REWARD, {"observation": after})
    batch = Rollout(*columns, terminated, truncated, EACH % 2, REWARD)
    agent.learn(tf.nest.map_structure(lambda column: tensor(column[:, None]), batch), Random(0))

    def predict(weights, states):
        logits, value = linear(weights, states, 2, 1)
        return np.exp(logits) / np.exp(logits).sum(1, keepdims=True), value[:, 0]

    old, old_value = predict(start, before)
    advantage = REWARD + 0.9 * ~terminated * predict(start, after)[1] - old_value
    for step in (4, 2, 0):  # the steps whose episode goes on
        advantage[step] += 0.9 * 0.8 * advantage[step + 1]
    aim, advantage = advantage + old_value, (advantage - advantage.mean()) / advantage.std()

    def ratio(weights):
        return (predict(weights, before)[0] / old)[EACH, CHOICE]

    def loss(weights):
        chance, value = predict(weights, before)
        gain = np.minimum(ratio(weights) * advantage, ratio(weights).clip(0.98, 1.02) * advantage)
        return np.mean(-gain + 0.3 * (chance * np.log(chance)).sum(1) + 0.7 * (value - aim) ** 2)

    halfway = descend(loss, start)
    assert ((ratio(halfway) - 1) * np.sign(advantage) > 0.02).any(), "the clip must come into play"
    assert_holds(agent.network.weights, descend(loss, halfway))


BEFORE, TORQUE, AFTER = numbers(10, ROWS, 3), np.tanh(numbers(11, ROWS, 1)), numbers(12, ROWS, 3)


def both_q(critics, states, action):
    return np.hstack(linear(critics, np.hstack([states, action]), 1, 1))


def fitted(critics, next_value):
    aim = (REWARD + DISCOUNT * next_value)[:, None]
    return descend(lambda weights: np.mean((both_q(weights, BEFORE, TORQUE) - aim) ** 2), critics)


def test_sac_with_its_entropy_term_and_the_lower_critic():
    params = {"temperature": 0.4, "target_entropy": None, "policy_delay": 1}
    agent = linear_agent("sac", "Pendulum-v1", tau=TAU, buffer_size=16, **params)
    actor, critics = scramble(0, agent.actor.weights), scramble(1, agent.critics.weights)
    target = scramble(5, agent.critic_target)
    agent.update(sample_of(BEFORE, TORQUE, AFTER), FixedNoise())

    def act(weights, states):
        log_std, mean = linear(weights, states, 1, 1)
        action = np.tanh(mean + np.exp(log_std) * FixedNoise.draws)
        density = np.exp(-(FixedNoise.draws**2) / 2 - log_std) / np.sqrt(2 * np.pi)
        return action, np.log(density / (1 - action**2))[:, 0]

    def soft_value(actor, critics, states):
        action, log_prob = act(actor, states)
        return both_q(critics, states, action).min(1) - 0.4 * log_prob

    assert set(both_q(target, AFTER, act(actor, AFTER)[0]).argmin(1)) == {0, 1}
    critics = fitted(critics, soft_value(actor, target, AFTER))
    assert_holds(agent.critics.weights, critics)
    assert_holds(agent.critic_target, (1 - TAU) * target + TAU * critics)
    assert_holds(
        agent.actor.weights, descend(lambda w: -soft_value(w, critics, BEFORE).mean(), actor)
    )
    entropy, wanted = -act(actor, BEFORE)[1].mean(), -1
    assert_holds(agent.log_temperature, np.log(0.4) - RATE * (entropy - wanted))


def test_td3_smooths_its_target_and_delays_its_actor():
    params = {"target_noise": 0.5, "target_noise_clip": 0.6, "policy_delay": 2}
    agent = linear_agent("td3", "Pendulum-v1", tau=TAU, buffer_size=16, **params)
    actor, critics = scramble(0, agent.actor.weights), scramble(1, agent.critics.weights)
    actor_target, target = scramble(2, agent.actor_target), scramble(3, agent.critic_target)

    def act(weights, states):
        return np.tanh(linear(weights, states, 1)[0])

    noisy = act(actor_target, AFTER) + (0.5 * FixedNoise.draws).clip(-0.6, 0.6)
    assert np.abs(noisy).max() > 1
    next_value = both_q(target, AFTER, noisy.clip(-1, 1)).min(1)
    for _ in range(2):
        assert_holds(agent.actor.weights, actor)
        assert_holds(agent.actor_target, actor_target)
        assert_holds(agent.critic_target, target)
        agent.update(sample_of(BEFORE, TORQUE, AFTER), FixedNoise())
        assert_holds(agent.critics.weights, critics := fitted(critics, next_value))
    actor = descend(lambda w: -both_q(critics, BEFORE, act(w, BEFORE))[:, 0].mean(), actor)
    assert_holds(agent.actor.weights, actor)
    assert_holds(agent.actor_target, (1 - TAU) * actor_target + TAU * actor)
    assert_holds(agent.critic_target, (1 - TAU) * target + TAU * critics)


def scale_after(*rollouts, clip=None):
    """Each rollout is one copy's rewards, times and terminations. γ is a half."""
    scale, running_return = RewardScale(clip, True), zeros(1)
    for rewards, times, ends in rollouts:
        reward, time = tensor(np.array(rewards, float)[:, None]), tensor(np.array(times)[:, None])
        terminated = tensor(np.array(ends, bool)[:, None])
        batch = Rollout(None, None, reward, None, terminated, None, time, reward)
        scale.observe(batch, tf.constant(0.5), running_return)
    return scale


def test_rewards_are_divided_by_the_spread_of_the_discounted_return():
    # Clipped, the rewards are 2, 5, 3 and -2; the returns 2, 6, 6 and, in a new episode, -2.
    # Their mean is 3, and their variance (1 + 9 + 9 + 25) / 4 = 11.
    scale = scale_after(([2, 9], [0, 1], [0, 0]), ([3, -2], [2, 0], [1, 0]), clip=5.0)
    assert scale(tf.constant([1.0, -9.0])).numpy() == pytest.approx([11**-0.5, -5 * 11**-0.5], 1e-3)
    assert float(scale.unscale(tf.constant(2.0))) == pytest.approx(2 * 11**0.5, 1e-3)


def test_returns_that_never_vary_are_scaled_by_an_eighth_of_the_largest():
    scale = scale_after(([4, 4], [0, 0], [1, 1]), ([4], [0], [1]))
    assert scale(tf.constant([4.0, 100.0])).numpy() == pytest.approx([8, 200])


def test_a_rare_reward_is_not_cut_and_none_at_all_gives_zeros():
    nothing = ([0] * 999, range(999), [0] * 999)
    assert float(scale_after(nothing)(tf.constant(0.0))) == 0
    scale = scale_after(nothing, ([1e-4], [999], [1]))
    assert scale(tf.constant([1e-4, 5e-5])).numpy() == pytest.approx([8, 4])


def test_the_return_that_sets_the_scale_goes_on_past_a_time_limit():
    # The returns are 4 and 6, whose spread is 1.
    assert float(scale_after(([4, 4], [0, 0], [0, 0]))(tf.constant(4.0))) == pytest.approx(4)
