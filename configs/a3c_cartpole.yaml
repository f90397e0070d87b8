# A3C on CartPole. The workers race each other, so no two runs are alike.
algorithm: a3c
env: {id: CartPole-v1, num_envs: 4}  # copies for each worker
total_steps: 300_000
params:
  workers: 2
  learning_rate: {start: 2e-3, end: 0}
  rollout_steps: 32
