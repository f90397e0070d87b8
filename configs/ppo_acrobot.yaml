# PPO on Acrobot.
algorithm: ppo
env: {id: Acrobot-v1, assume_unit_scale: true}
total_steps: 999_424
params:
  learning_rate: {start: 1.5e-3, end: 0}
  entropy_coef: {start: 0.02, end: 0}  # keeps it looking for a quicker swing than its first
  rollout_steps: 256
  hold_noise: null
eval: {every: 200_000, episodes: 32}
