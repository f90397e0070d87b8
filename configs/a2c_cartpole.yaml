# A2C on CartPole.
algorithm: a2c
env: CartPole-v1
total_steps: 300_000
params:
  learning_rate: {start: 2e-3, end: 0}
  rollout_steps: 16
  gae_lambda: 0.95
