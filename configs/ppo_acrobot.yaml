# PPO on Acrobot.
algorithm: ppo
env: {id: Acrobot-v1, num_envs: 16, normalize_obs: true, normalize_reward: true}
total_steps: 999_424
params:
  learning_rate: {start: 1.5e-3, end: 0}
  entropy_coef: {start: 0.02, end: 0}  # keeps it looking for a quicker swing than its first
  rollout_steps: 256
  batch_size: 256
  epochs: 6
eval: {every: 200_000, episodes: 32}
