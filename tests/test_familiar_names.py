"""Stable-Baselines3's and RL Zoo's names get an error that gives ours."""

import re

import pytest
from helpers import REPOSITORY

from rltrain import InputError
from rltrain.config.loading import parse_document
from rltrain.planning.plan import plan_run


@pytest.mark.parametrize(
    ("config", "key", "value", "advice"),
    [
        ("ppo_cartpole", "n_envs", 8, "Here it is 'env.num_envs'."),
        ("ppo_cartpole", "params.n_timesteps", 1e5, "Here it is 'total_steps'."),
        ("ppo_cartpole", "params.n_steps", 32, "Here it is 'params.rollout_steps'."),
        ("dqn_cartpole", "params.n_steps", 3, "Here it is 'params.n_step'."),
        ("ppo_cartpole", "params.ent_coef", 0.1, "Here it is 'params.entropy_coef'."),
        ("sac_pendulum", "params.ent_coef", 0.1, "Here it is 'params.temperature'."),
        ("ppo_cartpole", "network.net_arch", [8], "Here it is 'network.hidden'."),
        ("ppo_cartpole", "policy_kwargs", "dict(net_arch=[8])", "network.hidden=[256,256]"),
        ("dqn_cartpole", "params.train_freq", 4, "train_freq x n_envs"),
        ("ppo_cartpole", "params.clip_range", "lin_0.2", "{start: 0.2, end: 0}"),
        ("ppo_cartpole", "CartPole-v1", {"n_envs": 8}, "`env: CartPole-v1`"),
    ],
)
def test_the_error_gives_our_name(config, key, value, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        plan_run(config, {key: value})


def test_the_guide_and_the_errors_name_only_keys_that_exist():
    from rltrain.algorithms.registry import ALGORITHMS
    from rltrain.config.familiar import ADVICE, RENAMED
    from rltrain.config.roles import dotted_fields
    from rltrain.config.schema import Config

    keys = dict(dotted_fields(Config))
    for entry in ALGORITHMS.values():
        keys.update(dotted_fields(entry.settings, "params."))
    guide = (REPOSITORY / "docs/from-stable-baselines3.md").read_text()
    text = " ".join([guide, *RENAMED.values(), *ADVICE.values()])
    assert set(re.findall(r"\b(?:env|network|params|eval|checkpoint)\.\w+", text)) <= keys.keys()
    example = parse_document(guide.split("```yaml")[1].split("```")[0], "the guide")
    assert plan_run(example.values).config.total_steps == 100_000
