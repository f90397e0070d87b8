"""Train with Rejax's PPO on gymnax: one run, or a whole sweep as one vectorised program."""

import time

import jax
import numpy as np
from rejax import PPO

from benchmarks.peers.script import parse, report
from benchmarks.peers.work import SWEEP_LEARNING_RATES, SWEEP_RUNS, SWEEP_SEEDS, Work


def make_ppo(work: Work) -> PPO:
    settings = work.settings
    ppo = PPO.create(
        env=work.env,
        agent_kwargs={"hidden_layer_sizes": (64, 64), "activation": "tanh"},
        total_timesteps=work.steps,
        num_envs=work.num_envs,
        num_steps=settings["n_steps"],
        num_epochs=settings["n_epochs"],
        num_minibatches=work.num_envs * settings["n_steps"] // settings["batch_size"],
        gamma=settings["gamma"],
        gae_lambda=settings["gae_lambda"],
        ent_coef=0.0,
        max_grad_norm=0.5,
        # Rejax rounds the run up to whole evaluation periods, so make it a single one.
        eval_freq=work.steps,
        skip_initial_evaluation=True,
    )
    return ppo.replace(eval_callback=lambda *_: ())


def main() -> None:
    work, options = parse(__doc__, sweep="train every learning rate and seed of the sweep")
    ppo = make_ppo(work)

    def train(learning_rate: jax.Array, seed: jax.Array) -> tuple:
        state, _ = ppo.replace(learning_rate=learning_rate).train(jax.random.PRNGKey(seed))
        # The weights are returned so that the compiler cannot drop the work behind them.
        weights = state.actor_ts.params, state.critic_ts.params
        return state.global_step, state.actor_ts.step, weights

    if options.sweep:
        program = jax.vmap(train)
        inputs = np.repeat(SWEEP_LEARNING_RATES, SWEEP_SEEDS), np.arange(SWEEP_RUNS) % SWEEP_SEEDS
    else:
        program, inputs = train, (work.settings["learning_rate"], 0)
    compiled = jax.jit(program).lower(*inputs).compile()

    start = time.perf_counter()
    steps, updates, _ = jax.block_until_ready(compiled(*inputs))
    seconds = time.perf_counter() - start
    total_steps = int(np.sum(steps))
    report(total_steps, int(np.sum(updates)), total_steps / seconds)


if __name__ == "__main__":
    main()
