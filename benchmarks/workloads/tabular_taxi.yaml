# One copy, and one update of the table after every step.
algorithm: q_learning
env: {id: Taxi-v4, num_envs: 1}
total_steps: 1_000_000
params: {learning_rate: 0.1, epsilon: 0.1}
eval: {every: 0}
