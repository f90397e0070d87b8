"""What a policy carries with it, what it is given afresh, and what it must be told."""

import numpy as np
import probes
import pytest
from helpers import config, final_state, probe, train, weights

import rltrain
from rltrain import InputError
from rltrain.planning.plan import plan_run
from rltrain.policies.policy import Policy


def test_a_masked_policy_needs_a_mask_that_allows_something():
    kwargs = {"actions": "dials", "masked": True}
    plan = plan_run(config("a2c", probe("Strict", **kwargs) | {"action_mask": True}))
    policy, (observation, _) = Policy(plan.make_agent()), probes.Strict(**kwargs).reset(seed=0)
    sizes = plan.task.spaces.actions.sizes
    one_dial_stuck = np.arange(sum(sizes)) >= sizes[0]
    for method in (policy.act, policy.value):
        with pytest.raises(InputError, match="mask="):
            method(observation)
        for mask in (one_dial_stuck, np.zeros(sum(sizes))):
            with pytest.raises(InputError, match="allows no action"):
                method(observation, mask=mask)


def test_sacs_policy_checkpoint_holds_the_learned_temperature():
    params = {"learning_starts": 4, "batch_size": 4, "buffer_size": 32}
    network = {"hidden": [], "xla": False}
    run = train(
        "sac",
        probe("Table", kind="by_action", continuous=True),
        total_steps=32,
        params=params,
        network=network,
    ).run_dir
    assert weights(run)["log_temperature"] == final_state(run)["agent/log_temperature"]
    assert weights(run)["log_temperature"] != pytest.approx(np.log(0.1))


@pytest.mark.parametrize(
    ("params", "temperature"),
    [({}, 0.05), ({"temperature": 0.3}, 0.3), ({"learn_temperature": False}, 0.1)],
)
def test_a_learned_temperature_carries_over_unless_another_is_asked_for(params, temperature):
    agent = plan_run(config("sac", "Pendulum-v1", params=params, network__hidden=[])).make_agent()
    agent.log_temperature.assign(np.log(0.05))
    agent.started_from({"temperature": 0.1})
    assert np.exp(agent.log_temperature) == pytest.approx(temperature)


def test_resumed_value_iteration_plans_for_the_present_table(monkeypatch):
    run = train("value_iteration", probe("Table", kind="constant"), total_steps=64).run_dir
    assert rltrain.load(run, last=True).value(0) == 1
    monkeypatch.setitem(probes.TABLES, "constant", (lambda s, a: (0, 7.0, True), [0]))
    rltrain.resume(run, overrides={"total_steps": 2000})
    assert rltrain.load(run, last=True).value(0) == 7
