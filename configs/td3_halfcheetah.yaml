# TD3 on HalfCheetah. Needs the mujoco extra.
algorithm: td3
env: {id: HalfCheetah-v5, num_envs: 4, normalize_obs: false, normalize_reward: false}
total_steps: 200_000
network: {hidden: [128, 128]}  # a third of the time of 256x256, and enough for a run this short
params:
  gamma: 0.98
  learning_rate: 1e-3
  tau: 0.01
  learning_starts: 5000  # varied data first, or it learns to slide on its back
  batch_size: 128
  train_every: 4
  gradient_steps: 4
eval: {every: 20_000, episodes: 4}
