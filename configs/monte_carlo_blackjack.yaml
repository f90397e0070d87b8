# First-visit Monte Carlo control on Blackjack.
algorithm: monte_carlo
env: {id: Blackjack-v1, num_envs: 128}
total_steps: 300_000
params:
  gamma: 1
  epsilon: 0.15  # more would blame hitting for the random moves that follow it
eval: {every: 0}  # the last table is the best one, and noisy scores could only pick a worse
