# PPO on Pong, from pixels. Needs the atari extra.
algorithm: ppo
env: {id: ALE/Pong-v5, num_envs: 8}
total_steps: 2_000_000
params:
  learning_rate: {start: 5e-4, end: 0}
  clip_range: 0.15
  rollout_steps: 128
  batch_size: 256
  epochs: 3
eval: {every: 250_000, episodes: 3}
