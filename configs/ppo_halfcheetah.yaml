# PPO on HalfCheetah. Needs the mujoco extra.
algorithm: ppo
env: {id: HalfCheetah-v5, assume_unit_scale: true}
total_steps: 999_424
params:
  gamma: 0.98
  gae_lambda: 0.92
  learning_rate: {start: 3e-4, end: 0}
  initial_std: 0.4
  hold_noise: null
  batch_size: 128
  epochs: 10
eval: {every: 100_000, episodes: 4}
