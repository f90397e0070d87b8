# PPO on Pendulum.
algorithm: ppo
env: Pendulum-v1
total_steps: 153_600
network: {hidden: [64, 64]}
params:
  gamma: 0.96  # a swing takes few steps, and a short horizon makes the critic's job easy
  learning_rate: {start: 2e-3, end: 0}
eval: {every: 25_000, episodes: 32}
