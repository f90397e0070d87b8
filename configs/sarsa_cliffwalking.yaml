# SARSA on the cliff (Sutton and Barto, example 6.6): it allows for its own slips, and keeps away.
algorithm: sarsa
env: {id: CliffWalking-v1, episode_cap: 200}  # no time limit, so a lost policy is cut off early
total_steps: 500_000
params:
  gamma: 1
  epsilon: 0.1
  learning_rate: {start: 0.1, end: 0}
eval: {every: 0}  # the curve to watch is the return while exploring
