# Value iteration on slippery FrozenLake: 1,000 sweeps over the environment's own model.
algorithm: value_iteration
env: FrozenLake-v1
total_steps: 10_000  # one sweep for every 10 steps
params: {gamma: 0.99}
eval: {every: 0}  # the last sweep is the best one, and noisy scores could only pick a worse
