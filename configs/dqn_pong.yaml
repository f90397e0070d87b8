# Double DQN on Pong, from pixels. Needs the atari extra.
algorithm: dqn
env: {id: ALE/Pong-v5, num_envs: 4}
total_steps: 2_000_000
params:
  double: true
  n_step: 3
  buffer_size: 100_000  # 0.7 GB: each frame is stored once
  learning_starts: 10_000
  train_every: 4
  gradient_steps: 1
  epsilon: {start: 1, end: 0.01, fraction: 0.1}
eval: {every: 250_000, episodes: 3}
