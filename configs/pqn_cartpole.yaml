# PQN on CartPole: Q-learning with layer norm, many copies and λ-returns, and no replay.
algorithm: q_learning
env: {id: CartPole-v1, num_envs: 16, normalize_obs: false, normalize_reward: false}
total_steps: 400_000
network: {hidden: [64, 64], activation: relu, layer_norm: true}
params:
  learning_rate: {start: 1e-3, end: 0}
  trace_lambda: 0.95
  rollout_steps: 64
  batch_size: 128
  epochs: 2
  epsilon: {start: 1, end: 0.1, fraction: 0.2}
