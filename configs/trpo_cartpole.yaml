# TRPO on CartPole.
algorithm: trpo
env: CartPole-v1
total_steps: 81_920
params:
  target_kl: 0.01  # δ
  rollout_steps: 128
  learning_rate: 1e-3  # the critic's; the policy's step comes from δ
  epochs: 5
eval: {every: 10_240, episodes: 10}
