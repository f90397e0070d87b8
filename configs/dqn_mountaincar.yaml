# Double DQN on MountainCar.
algorithm: dqn
env: {id: MountainCar-v0, num_envs: 1, normalize_obs: true}  # the speed is tiny beside the position
total_steps: 120_000
network: {hidden: [64, 64], activation: relu}
params:
  double: true
  n_step: 4
  gamma: 0.99
  loss: mse
  learning_rate: {start: 2e-3, end: 0}
  batch_size: 128
  buffer_size: 30_000
  train_every: 16
  gradient_steps: 8
  target_every: 500
  epsilon: {start: 1, end: 0.02, fraction: 0.1}
eval: {every: 10_000, episodes: 32}
