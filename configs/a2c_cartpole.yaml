# A2C on CartPole.
algorithm: a2c
env: {id: CartPole-v1, num_envs: 8, normalize_reward: true}
total_steps: 300_000
params:
  learning_rate: {start: 2e-3, end: 0}
  rollout_steps: 16
  gae_lambda: 0.95
