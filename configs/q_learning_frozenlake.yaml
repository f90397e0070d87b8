# Tabular Q-learning on slippery FrozenLake.
algorithm: q_learning
env: FrozenLake-v1
total_steps: 1_000_000
params:
  learning_rate: {start: 0.1, end: 0}  # falling, to average the slips out
  epsilon: {start: 1, end: 0.2, fraction: 0.5}
eval: {every: 0}  # the last table is the best one, and noisy scores could only pick a worse
