# Tabular Q-learning on Taxi.
algorithm: q_learning
env: Taxi-v4
total_steps: 600_000
params:
  learning_rate: 0.8  # nothing here is random, so large steps are safe
  epsilon: {start: 1, end: 0.1}
