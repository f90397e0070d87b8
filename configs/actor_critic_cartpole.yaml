# One-step actor-critic on CartPole.
algorithm: actor_critic
env: CartPole-v1
total_steps: 300_000
params:
  # The actor learns only from the critic's TD error, so the critic must move faster.
  learning_rate: {start: 5e-4, end: 0}
  critic_learning_rate: {start: 3e-3, end: 3e-4}
  rollout_steps: 16
  batch_size: 64
