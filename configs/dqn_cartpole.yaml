# DQN on CartPole.
algorithm: dqn
env: {id: CartPole-v1, num_envs: 4}
total_steps: 98_304
params:
  n_step: 5  # keeps it from collapsing late
  batch_size: 64
  gradient_steps: 12
  target_every: 128
  hold_noise: null  # plain ε-greedy
  epsilon: {start: 1, end: 0.1, fraction: 0.2}
eval: {every: 12_288, episodes: 16}
