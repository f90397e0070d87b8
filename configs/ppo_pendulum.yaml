# PPO on Pendulum.
algorithm: ppo
env: {id: Pendulum-v1, num_envs: 8}
total_steps: 99_328
params:
  gamma: 0.95  # a swing takes few steps, and a short horizon makes the critic's job easy
  gae_lambda: 0.9
  learning_rate: {start: 2e-3, end: 0}
  rollout_steps: 128
  batch_size: 128
  epochs: 10
eval: {every: 25_000, episodes: 32}
