# Double DQN on Acrobot.
algorithm: dqn
env: {id: Acrobot-v1, num_envs: 4, normalize_obs: true}
total_steps: 100_000
network: {hidden: [128, 128], activation: relu}
params:
  double: true
  n_step: 3
  loss: mse
  learning_rate: {start: 1e-3, end: 0}
  batch_size: 64
  train_every: 32
  gradient_steps: 12
  target_every: 256
  epsilon: {start: 1, end: 0.02, fraction: 0.2}
eval: {every: 20_000, episodes: 32}
