# Dueling DQN on CartPole: Q = V + A − mean A.
algorithm: dqn
# The angle and the position differ tenfold in scale, and the policy must heed both.
env: {id: CartPole-v1, num_envs: 4, normalize_obs: true}
total_steps: 98_304
network: {hidden: [64, 64], activation: relu, layer_norm: true}
params:
  dueling: true
  # With layer norm, these keep it from collapsing late: a rate that falls to zero, squared
  # errors and 5-step returns.
  learning_rate: {start: 2e-3, end: 0}
  loss: mse
  n_step: 5
  batch_size: 64
  buffer_size: 100_000
  train_every: 64
  gradient_steps: 12
  target_every: 128
  epsilon: {start: 1, end: 0.1, fraction: 0.2}
eval: {every: 12_288, episodes: 16}
