# First-visit Monte Carlo control on Blackjack.
algorithm: monte_carlo
env: {id: Blackjack-v1, num_envs: 128}
total_steps: 250_000
params:
  gamma: 1
  epsilon: {start: 0.6, end: 0.1}
eval: {every: 0}  # the last table is the best one, and noisy scores could only pick a worse
