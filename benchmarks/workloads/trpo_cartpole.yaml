# 100k steps; 2 copies x 512 steps, 15 CG steps, 20 critic epochs in batches of 512.
algorithm: trpo
env: {id: CartPole-v1, num_envs: 2, normalize_obs: false, normalize_reward: false}
total_steps: 100_000
params: {damping: 1e-3, gae_lambda: 0.98, rollout_steps: 512, cg_steps: 15, epochs: 20, batch_size: 512}
eval: {every: 0}
