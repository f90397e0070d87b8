# A2C on CartPole.
algorithm: a2c
env: {id: CartPole-v1, normalize_obs: false, assume_unit_scale: true}
total_steps: 300_000
params:
  learning_rate: {start: 2e-3, end: 0}
  rollout_steps: 16
  gae_lambda: 0.95
