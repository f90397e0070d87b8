# PPO on Hopper. Needs the mujoco extra.
algorithm: ppo
env: {id: Hopper-v5, assume_unit_scale: true}
total_steps: 999_424
params:
  gamma: 0.995  # at 0.99 it learns to sprint and fall
  gae_lambda: 0.97
  learning_rate: {start: 3e-4, end: 0}
  initial_std: 0.6
  hold_noise: null
  batch_size: 128
  epochs: 5
eval: {every: 50_000, episodes: 10, stop_at: 3000}  # its gait comes and goes, so keep a good one
