# 50k steps; after the first 1,000, 128 updates of batch 64 every 256 steps.
algorithm: dqn
env: {id: CartPole-v1, normalize_obs: false, normalize_reward: false, num_envs: 1}
total_steps: 50_000
network: {hidden: [256, 256], activation: relu, layer_norm: false}
params:
  n_step: 1
  hold_noise: null
  learning_rate: 2.3e-3
  loss: huber
  batch_size: 64
  buffer_size: 100_000
  learning_starts: 1000
  train_every: 256
  gradient_steps: 128
  target_every: 256
  epsilon: {start: 1, end: 0.04, fraction: 0.16}
eval: {every: 0}
