# SAC on HalfCheetah. Needs the mujoco extra.
algorithm: sac
env: HalfCheetah-v5
total_steps: 200_000
params:
  learning_rate: 1e-3
  learning_starts: 10_000  # varied data first, or it learns to slide on its back
  batch_size: 128
eval: {every: 25_000, episodes: 5}
