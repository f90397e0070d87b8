# PPO on Pendulum.
algorithm: ppo
env: {id: Pendulum-v1, num_envs: 8, normalize_obs: false, assume_unit_scale: true}
total_steps: 99_328
network: {hidden: [64, 64]}
params:
  initial_std: 0.8
  gamma: 0.96  # a swing takes few steps, and a short horizon makes the critic's job easy
  gae_lambda: 0.8
  learning_rate: {start: 2e-3, end: 0}
  hold_noise: null
  batch_size: 128
  epochs: 10
eval: {every: 25_000, episodes: 32}
