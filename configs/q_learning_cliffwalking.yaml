# Q-learning on the cliff (Sutton and Barto, example 6.6): it learns the short path by the edge.
algorithm: q_learning
env: {id: CliffWalking-v1, episode_cap: 200}  # no time limit, so a lost policy is cut off early
total_steps: 500_000
params:
  gamma: 1
  epsilon: 0.1
  learning_rate: {start: 0.5, end: 0}
eval: {every: 0}  # the curve to watch is the return while exploring
