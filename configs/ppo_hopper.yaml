# PPO on Hopper. Needs the mujoco extra.
algorithm: ppo
env: {id: Hopper-v5, num_envs: 16}
total_steps: 999_424
params:
  gamma: 0.995
  learning_rate: {start: 5e-4, end: 0}
  initial_std: 0.5
  rollout_steps: 256
  batch_size: 128
  epochs: 10
eval: {every: 100_000, episodes: 5}
